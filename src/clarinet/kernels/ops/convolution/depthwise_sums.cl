% from "ops/window/sliding.cl" import for_each_tap, position with context
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% set last = (window.size | length) - 1
% macro load_weights()
    % for tap in range(window.size[last])
    %   set value = weights.read("taps + %d" % (tap * x.width)) if sweeps_channels else weights.load(*numbered("k", last) + [tap | string, "channel"])
    const {{ x.type }} weight{{ tap }} = {{ value }}{{ " & 0xffff" if dot_product else "" }};
    % endfor
% endmacro

{# Declares value<distance>, an input on the line (i0, i1...), which is the padding unless `test` holds. #}
% macro load_input(distance, test=None)
    % if steps_along_lines
    %   set value = x.read("line + %d * pixel_pitch" % distance)
    % else
    %   set value = x.load("image", *numbered("i", last) + ["left + %d" % distance, "channel"])
    % endif
    % if test
    const {{ x.type }} value{{ distance }} = {{ test }}
        ? {{ value }}
        : {{ fill }};
    % else
    const {{ x.type }} value{{ distance }} = {{ value }};
    % endif
% endmacro

% macro add_products(distance, uses)
    % for pixel, tap in uses
    {{ multiply_add("sum%d" % pixel, "value%d" % distance, "weight%d" % tap, x.width) }}
    % endfor
% endmacro

% macro add_taps()
    % call for_each_tap(last)
        {{ load_weights() }}
        % for distance, uses in feeds
        {{ load_input(distance, "is_inside && (uint)(left + %d) < extent%d" % (distance, last)) }}
        {{ add_products(distance, uses) }}
        % endfor
    % endcall
% endmacro

{# For one pixel, if not even its line of the window fits in registers. #}
% macro add_taps_one_by_one()
    % call for_each_tap(last + 1)
        const {{ x.type }} weight = {{ weights.load(*numbered("k", last + 1) + ["channel"]) }}{{ " & 0xffff" if dot_product else "" }};
        const {{ x.type }} value = is_inside ? {{ x.load("image", *numbered("i", last + 1) + ["channel"]) }} : {{ fill }};
        {{ multiply_add("sum0", "value", "weight", x.width) }}
    % endcall
% endmacro

{# For a CPU, where a test is a branch. It tests each line, and only the inputs at the `tested` distances.
   Those come first, since the compiler would keep all that was loaded before a branch until after it. #}
% macro add_taps_line_by_line(tested, unrolled=False)
    global const {{ weights.element }} *taps = {{ weights.pointer("channel * %s" % window_taps) }};
    % call for_each_tap(last, unrolled=unrolled, rolled=not unrolled)
        if (is_inside) {
            % if steps_along_lines
            global const {{ x.element }} *line = {{ x.pointer("image", *numbered("i", last) + ["left", "channel"]) }};
            % endif
            const int tested_left = hidden_left;
            % for distance in tested
            {{ load_input(distance, "(uint)(tested_left + %d) < extent%d" % (distance, last)) }}
            % endfor
            {{ load_weights() }}
            % for distance, uses in feeds
            {{ "" if distance in tested else load_input(distance) }}
            {{ add_products(distance, uses) }}
            % endfor
        } else {
            {{ load_weights() }}
            {{ x.type }} padding = 0;
            % for tap in range(window.size[last])
            {{ multiply_add("padding", "(%s)(%s)" % (x.type, fill), "weight%d" % tap, x.width) }}
            % endfor
            {{ numbered("sum", tile, " += padding;") | join(" ") }}
        }
        taps += {{ window.size[last] * x.width }};
    % endcall
% endmacro

{# Each vector of channels fetches its share of the pixels that the next tile is the first to read, in the order of memory. #}
% macro prefetch_next_tile()
    % set pixels, lines = tile * window.stride[1], window.size[0]
    % for k in range([lines - window.stride[0], 0] | max, lines)
    {
        global const {{ x.element }} *ahead = {{ x.pointer("image", position(0, "o0", k), "left + %d" % (feeds[-1][0] + 1), "0") }} + channel * {{ pixels }};
        % for offset in range(0, pixels * x.width, 64 // x.dtype.itemsize)
        __builtin_prefetch(ahead + {{ offset }});
        % endfor
    }
    % endfor
% endmacro

{# Runs the body for the work-item's vectors of channels, with `sums` for each pixel of its tile. #}
% macro for_each_vector(rolls_epilogue=False)
    % if sweeps_channels
    // The last tile of a row overlaps the one before it, so that only its ends can be in the padding.
    const int o{{ last }} = min(first_pixel, max(row_length - {{ tile }}, 0));
    % endif
    const int left = {{ position(last, "o%d" % last, 0) }};
    % if sweeps_channels
    // Or else the compiler would copy the loops for each outcome of the tests for the padding.
    const volatile int hidden_left = left;
    #pragma nounroll
    for (int channel = 0; channel < {{ channels }}; channel += {{ x.width }})
    % endif
    {
        {{ x.type }} {{ numbered("sum", tile, " = 0") | join(", ") }};
        % if prefetches
        if (is_input_large) {
            {{ prefetch_next_tile() }}
        }
        % endif
        % if sweeps_channels
        %   if may_be_short
        if (row_length < {{ tile }}) {
            {{ add_taps_line_by_line(feeds | map("first") | list) }}
        } else
        %   endif
        {
            {{ add_taps_line_by_line(ends, unrolls_lines) }}
        }
        % else
        {{ add_taps_one_by_one() if rolls_lines else add_taps() }}
        % endif

        % if sweeps_channels or not spills_arrays
        {{ rolled_array if rolls_epilogue else "const" }} {{ x.type }} sums[] = { {{ numbered("sum", tile) | join(", ") }} };
        % endif
        {{ caller() }}
    }
% endmacro
