{# The coordinate along `axis` that tap `tap` of the window sees from output `output`. #}
% macro position(axis, output, tap)
{{ output }} * {{ window.stride[axis] }} + {{ tap }} * {{ window.dilation[axis] }} - before{{ axis }}
{%- endmacro %}

{# Loops k0, k1... over the window's first `axes` axes from output (o0, o1...), and runs the body at
   each input (i0, i1...), with `is_inside` false in the padding. #}
% macro for_each_tap(axes, unrolled=False, rolled=False)
    % for axis in range(axes)
    %   if unrolled
    #pragma unroll
    %   elif rolled
    #pragma nounroll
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

{# Declares `taps`: how many of the window's lie in the input or in its `counted` padding, and at least 1.
   The last coordinate of the output, and so the count, are of `type`. #}
% macro count_taps(counted, type="int")
    % for first, after in counted
    %   set axis, own_type = loop.index0, type if loop.last else "int"
    {{ own_type }} taps{{ axis }} = 0;
    for (int k = 0; k < {{ window.size[axis] }}; k++) {
        const {{ own_type }} i = {{ position(axis, "o%d" % axis, "k") }};
        taps{{ axis }} += (i >= {{ first }} && i < extent{{ axis }} + {{ after }}) & 1;
    }
    % endfor
    const {{ type }} taps = max({{ numbered("taps", counted | length) | join(" * ") }}, ({{ type }})(1));
% endmacro
