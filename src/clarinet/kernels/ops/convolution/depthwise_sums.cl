% from "ops/window/sliding.cl" import for_each_tap, position with context
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% set last = (window.size | length) - 1
% macro add_taps(tests_borders)
    % call for_each_tap(last, unrolled=sweeps_channels and window.size[:last] | sum <= 5)
        % for tap in range(window.size[last])
        const {{ x.type }} weight{{ tap }} = {{ weights.load(*numbered("k", last) + [tap | string, "channel"]) }}{{ " & 0xffff" if dot_product else "" }};
        % endfor
        % if steps_along_lines
        global const {{ x.element }} *line = {{ x.pointer("image", *numbered("i", last) + ["left", "channel"]) }};
        % endif
        % for distance, uses in feeds
        %   if steps_along_lines
        %     set value = x.read("line + %d * pixel_pitch" % distance)
        %   else
        %     set value = x.load("image", *numbered("i", last) + ["left + %d" % distance, "channel"])
        %   endif
        %   if tests_borders
        const {{ x.type }} value{{ distance }} = is_inside && (uint)(left + {{ distance }}) < extent{{ last }}
            ? {{ value }}
            : {{ fill }};
        %   else
        const {{ x.type }} value{{ distance }} = {{ value }};
        %   endif
        %   for pixel, tap in uses
        {{ multiply_add("sum%d" % pixel, "value%d" % distance, "weight%d" % tap, x.width) }}
        %   endfor
        % endfor
    % endcall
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
        % if sweeps_channels
        if (is_interior) {
            {{ add_taps(False) }}
        } else {
            {{ add_taps(True) }}
        }
        % else
        {{ add_taps(True) }}
        % endif

        const {{ x.type }} sums[] = { {{ numbered("sum", tile) | join(", ") }} };
        {{ caller() }}
    }
% endmacro
