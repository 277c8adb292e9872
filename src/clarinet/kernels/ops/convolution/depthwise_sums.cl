% from "ops/window/sliding.cl" import for_each_tap, position with context
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% set last = (window.size | length) - 1
% macro load_weights()
    % for tap in range(window.size[last])
    const {{ x.type }} weight{{ tap }} = {{ weights.load(*numbered("k", last) + [tap | string, "channel"]) }}{{ " & 0xffff" if dot_product else "" }};
    % endfor
% endmacro

{# Adds the taps on the line (i0, i1...). If there is a `tested_left`, it tests each for the padding. #}
% macro add_line(tested_left=None)
    % if steps_along_lines
    global const {{ x.element }} *line = {{ x.pointer("image", *numbered("i", last) + ["left", "channel"]) }};
    % endif
    % for distance, uses in feeds
    %   if steps_along_lines
    %     set value = x.read("line + %d * pixel_pitch" % distance)
    %   else
    %     set value = x.load("image", *numbered("i", last) + ["left + %d" % distance, "channel"])
    %   endif
    %   if tested_left
    const {{ x.type }} value{{ distance }} = is_inside && (uint)({{ tested_left }} + {{ distance }}) < extent{{ last }}
        ? {{ value }}
        : {{ fill }};
    %   else
    const {{ x.type }} value{{ distance }} = {{ value }};
    %   endif
    %   for pixel, tap in uses
    {{ multiply_add("sum%d" % pixel, "value%d" % distance, "weight%d" % tap, x.width) }}
    %   endfor
    % endfor
% endmacro

% macro add_taps(tests_borders)
    % call for_each_tap(last, unrolled=sweeps_channels and window.size[:last] | sum <= 5)
        {{ load_weights() }}
        {{ add_line("left" if tests_borders else None) }}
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

{# For an image whose size the compiler does not know, so that it can leave out no test itself. #}
% macro add_taps_line_by_line()
    % call for_each_tap(last)
        {{ load_weights() }}
        if (!is_inside) {
            {{ x.type }} padding = 0;
            % for tap in range(window.size[last])
            {{ multiply_add("padding", "(%s)(%s)" % (x.type, fill), "weight%d" % tap, x.width) }}
            % endfor
            {{ numbered("sum", tile, " += padding;") | join(" ") }}
        } else if (left >= 0 && left + {{ feeds[-1][0] }} < extent{{ last }}) {
            {{ add_line() }}
        } else {
            // Or else the compiler would make these tests before the loops, for interior tiles too.
            volatile int hidden = left;
            const int tested_left = hidden;
            {{ add_line("tested_left") }}
        }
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
% macro for_each_vector()
    const int left = {{ position(last, "o%d" % last, 0) }};
    % if sweeps_channels
    bool is_interior = left >= 0 && left + {{ feeds[-1][0] }} < extent{{ last }};
    %   for axis in range(last)
    is_interior &= {{ position(axis, "o%d" % axis, 0) }} >= 0;
    is_interior &= {{ position(axis, "o%d" % axis, window.size[axis] - 1) }} < extent{{ axis }};
    %   endfor
    #pragma nounroll
    for (int channel = 0; channel < {{ channels }}; channel += {{ x.width }})
    % endif
    {
        {{ x.type }} {{ numbered("sum", tile, " = 0") | join(", ") }};
        % if prefetches
        {{ prefetch_next_tile() }}
        % endif
        % if sweeps_channels
        if (is_interior) {
            {{ add_taps(False) }}
        } else {
            {{ add_taps_line_by_line() if is_of_any_size else add_taps(True) }}
        }
        % else
        {{ add_taps_one_by_one() if rolls_lines else add_taps(True) }}
        % endif

        % if sweeps_channels or not spills_arrays
        const {{ x.type }} sums[] = { {{ numbered("sum", tile) | join(", ") }} };
        % endif
        {{ caller() }}
    }
% endmacro
