{# The coordinate along `axis` that tap `tap` of the window sees from output `output`. #}
% macro position(axis, output, tap)
{{ output }} * {{ window.stride[axis] }} + {{ tap }} * {{ window.dilation[axis] }} - before{{ axis }}
{%- endmacro %}

{# Loops k0, k1... over the window's first `axes` axes from output (o0, o1...), and runs the body at
   each input (i0, i1...), with `is_inside` false in the padding. #}
% macro for_each_tap(axes, unrolled=False)
    % for axis in range(axes)
    %   if unrolled
    #pragma unroll
    %   endif
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++) {
        const int i{{ axis }} = {{ position(axis, "o%d" % axis, "k%d" % axis) }};
    % endfor
        {{ test_tap(axes) }}
        {{ caller() }}
    % for axis in range(axes)
    }
    % endfor
% endmacro

{# Declares `is_inside`, for the input (i0, i1...) along the first `axes` axes. #}
% macro test_tap(axes)
    const bool is_inside = true
        {%- for is_padded in window.padded[:axes] %}
        {%- if is_padded %} & ((uint)i{{ loop.index0 }} < extent{{ loop.index0 }}){% endif %}
        {%- endfor %};
% endmacro
