% set filters = dict(by_axis)
// Table-driven resampling. Each vector is a weighted sum of the inputs that the tables name.
{{ signature }}
{
    % if is_exact
    #pragma OPENCL FP_CONTRACT OFF
    % endif
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(rank) if axis not in filters
        const int i{{ axis }} = o{{ axis }};
        % endfor
        {{ x.type }} sum = 0;
        % for axis, (taps, positions, weights) in by_axis | reverse
        %   set entry = ("o%d" % axis, "tap%d" % axis)
        for (int tap{{ axis }} = 0; tap{{ axis }} < {{ taps }}; tap{{ axis }}++) {
            const int i{{ axis }} = {{ positions.load(*entry) }};
            const {{ weights.type }} weight{{ axis }} = {{ weights.load(*entry) }};
        % endfor
            const {{ x.type }} value = {{ x.load(*numbered("i", rank)) }};
            sum += value{% for axis in filters %} * weight{{ axis }}{% endfor %};
        % for axis in filters
        }
        % endfor

        {{ out.store("sum", *numbered("o", rank)) }}
    }
}
