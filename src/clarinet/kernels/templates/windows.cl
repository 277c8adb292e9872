{# The coordinate along `axis` that cell `cell` of the window sees from output `output`. #}
% macro position(axis, output, cell)
{{ output }} * {{ window.stride[axis] }} + {{ cell }} * {{ window.dilation[axis] }} - before{{ axis }}
{%- endmacro %}

{# Loops k0, k1... over the window's first `axes` axes from output (o0, o1...), and runs the body at
   each input (i0, i1...), with `is_inside` false in the padding. #}
% macro for_each_cell(axes, unrolled=False)
    % for axis in range(axes)
    %   if unrolled
    #pragma unroll
    %   endif
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++) {
        const int i{{ axis }} = {{ position(axis, "o%d" % axis, "k%d" % axis) }};
    % endfor
        {{ test_cell(axes) }}
        {{ caller() }}
    % for axis in range(axes)
    }
    % endfor
% endmacro

{# Declares image<n> and (o0_<n>, o1_<n>...): where the window is for `row` of an implicit GEMM. #}
% macro locate_row(n, row)
    % set rank = window.size | length
    {{ unravel(row, ["image%d" % n] + numbered("o", rank, "_%d" % n), numbered("outputs", rank)) }}
% endmacro

{# Declares (i0, i1...), what cell (k0, k1...) sees from row n, and `is_inside`. #}
% macro locate_cell(n)
    % for axis in range(window.size | length)
    const int i{{ axis }} = {{ position(axis, "o%d_%d" % (axis, n), "k%d" % axis) }};
    % endfor
    {{ test_cell(window.size | length) }}
% endmacro

% macro test_cell(axes)
    const bool is_inside = true
        {%- for sides in window.padding[:axes] %}
        {%- if sides != (0, 0) %} & ((uint)i{{ loop.index0 }} < extent{{ loop.index0 }}){% endif %}
        {%- endfor %};
% endmacro
