% set filters = dict(by_axis)
// Resampling. A work-item makes one vector: a weighted sum of the inputs that the tables name.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % for axis in range(rank) if axis not in filters
    const int i{{ axis }} = o{{ axis }};
    % endfor
    {{ x.type }} sum = 0;
    % for axis, (taps, positions, weights) in filters.items()
    %   set entry = ("o%d" % axis, "tap%d" % axis)
    for (int tap{{ axis }} = 0; tap{{ axis }} < {{ taps }}; tap{{ axis }}++) {
        const int i{{ axis }} = {{ positions.load(*entry) }};
        const {{ weights.type }} weight{{ axis }} = {{ weights.load(*entry) }};
    % endfor
        sum += {% for axis in filters %}weight{{ axis }} * {% endfor %}{{ x.load(*numbered("i", rank)) }};
    % for axis in filters
    }
    % endfor

    {{ out.store("sum", *numbered("o", rank)) }}
}
