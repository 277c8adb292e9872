% set indices = dict(by_axis)
// Gather. Indices are clamped, whatever the data holds.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(rank)
        %   if axis in indices
        const int wanted{{ axis }} = convert_int_sat({{ indices[axis].load(*numbered("o", rank)) }});
        const int i{{ axis }} = wanted{{ axis }} < 0
            ? max(wanted{{ axis }} + extent{{ axis }}, 0)
            : min(wanted{{ axis }}, extent{{ axis }} - 1);
        %   else
        const int i{{ axis }} = o{{ axis }};
        %   endif
        % endfor
        const {{ x.type }} value = {{ x.load(*numbered("i", rank)) }};

        {{ out.store("value", *numbered("o", rank)) }}
    }
}
