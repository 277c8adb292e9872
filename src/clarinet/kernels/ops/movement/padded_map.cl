// Elementwise map fused with constant padding. A work-item makes one element.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(rank)
        const int i{{ axis }} = o{{ axis }} - before{{ axis }};
        % endfor
        {{ type }} value = {{ filled }};
        % for axis in range(rank)
        if ((uint)i{{ axis }} < extent{{ axis }})
        % endfor
        {{ source.apply(None, *numbered("i", rank), then="value = result;") }}

        {{ out.store("value", *numbered("o", rank)) }}
    }
}
