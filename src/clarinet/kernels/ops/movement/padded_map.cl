% set last = rank - 1
// Elementwise map fused with constant padding. A work-item makes one pixel.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(last)
        const int i{{ axis }} = o{{ axis }} - before{{ axis }};
        % endfor
        {{ type }} value = {{ filled }};
        % for axis in range(last)
        if ((uint)i{{ axis }} < extent{{ axis }})
        % endfor
        {
            % for channel in range(channels)
            {{ source.apply(None, *numbered("i", last) + [channel | string], then="value.s%d = result;" % channel) }}
            % endfor
        }

        {{ out.store("value", *numbered("o", rank)) }}
    }
}
