{# Loads the input by fixed strides, in any layout, for a tile that touches no padding. #}
% from "ops/window/sliding.cl" import position with context
% set rank = window.size | length
% set last = rank - 1

{# Declares `is_interior`. #}
% macro begin()
    // Most tiles lie along one line of the output, away from its ends, and need no test.
    bool is_interior = o{{ last }}_0 + {{ tile_rows }} <= outputs{{ last }};
    % for axis in range(rank)
    const int start{{ axis }} = {{ position(axis, "o%d_0" % axis, 0) }};
    %   set span = (window.size[axis] - 1) * window.dilation[axis] + 1 + ((tile_rows - 1) * window.stride[axis] if axis == last else 0)
    %   if window.padded[axis]
    is_interior &= (start{{ axis }} >= 0) & (start{{ axis }} + {{ span }} <= extent{{ axis }});
    %   endif
    % endfor
% endmacro

{# Runs the body for each tap of the window and each channel. #}
% macro for_each_step()
    global const {{ x.element }} *corner = {{ x.pointer("group", "image0", *numbered("start", rank) + ["0"]) }};
    % for axis in range(rank)
    #pragma unroll 1
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++)
    % endfor
    #pragma unroll {{ "" if channels <= 4 else unrolling or 1 }}
    for (int c = 0; c < {{ channels }}; c += {{ x.width }}) {
        global const {{ x.element }} *tap = corner + ({% for axis in range(rank) %}k{{ axis }} * tap_pitch{{ axis }} + {% endfor %}c * {{ channel_pitch }});
        % if prefetches_input
        __builtin_prefetch(tap + {{ 4 * tile_rows }} * row_pitch);
        % endif
        {{ caller() }}
    }
% endmacro

{# Declares x0, x1...: each row's input. #}
% macro load(height)
    % for r in range(height)
    const {{ x.type }} x{{ r }} = {{ x.read("tap + %d * row_pitch" % r) }};
    % endfor
% endmacro
