{# Loads the input through a pointer for each row of the tile. In the window's padding that points at
   a constant row, so the inner loop has no test. #}
% from "ops/gemm/im2col.cl" import locate_tap with context
% set rank = window.size | length
% set source = x.as_stored if half_run else x

{# Runs the body for each tap of the window, for the tile's first `height` rows. #}
% macro for_each_tap(height)
    % for axis in range(rank)
    %   if interior_loader
    #pragma unroll 1
    %   endif
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++)
    % endfor
    {
        global const {{ x.element }} {{ numbered("*row", height) | join(", ") }};
        % if channel_pitch != 1
        int {{ numbered("pitch", height) | join(", ") }};
        % endif
        % for r in range(height)
        {
            {{ locate_tap(r) }}
            % set pixel = x.pointer("group", "image%d" % r, *numbered("i", rank) + ["0"])
            % if true in window.padded
            row{{ r }} = is_inside ? {{ pixel }} : {{ border.pointer("0") }};
            % else
            row{{ r }} = {{ pixel }};
            % endif
            % if channel_pitch != 1
            pitch{{ r }} = is_inside ? {{ channel_pitch }} : 0;
            % endif
        }
        % endfor

        {{ caller() }}
    }
% endmacro

{# Declares x0, x1...: each row's inputs from channel `c` on. #}
% macro load(height)
    % for r in range(height)
    %   set offset = "" if steps_pointers else " + c" if channel_pitch == 1 else " + c * pitch%d" % r
    %   if prologue
    {{ source.type }} x{{ r }};
    {{ prologue.apply(x.read("row%d%s" % (r, offset)), "group", "image%d" % r, "c", then="x%d = convert_%s(result);" % (r, source.type)) }}
    %   else
    const {{ source.type }} x{{ r }} = {{ source.read("row%d%s" % (r, offset)) }};
    %   endif
    %   if steps_pointers
    row{{ r }} = (global const {{ x.element }} *)((global const char *)row{{ r }} + x_step);
    %   endif
    % endfor
% endmacro
