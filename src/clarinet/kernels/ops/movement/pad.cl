// Padding. Each vector comes from the input that its position falls on.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(rank)
        %   set i, n = "i%d" % axis, "extent%d" % axis
        int {{ i }} = o{{ axis }} - before{{ axis }};
        %   if axis in padded and mode == "edge"
        {{ i }} = clamp({{ i }}, 0, {{ n }} - 1);
        %   elif axis in padded and mode == "wrap"
        {{ i }} = ({{ i }} % {{ n }} + {{ n }}) % {{ n }};
        %   elif axis in padded and mode != "constant"
        {#    There and back again is one period; "symmetric" visits the ends twice. #}
        %     set twice = 1 if mode == "symmetric" else 0
        const int period{{ axis }} = max(2 * ({{ n }} - {{ 1 - twice }}), 1);
        {{ i }} = ({{ i }} < 0 ? -{{ i }} - {{ twice }} : {{ i }}) % period{{ axis }};
        {{ i }} = min({{ i }}, period{{ axis }} - {{ twice }} - {{ i }});
        %   endif
        % endfor

        {{ x.type }} value = {{ filled }};
        % for axis in padded if mode == "constant"
        if ((uint)i{{ axis }} < extent{{ axis }})
        % endfor
        value = {{ x.load(*numbered("i", rank), fill=value) }};

        {{ out.store("value", *numbered("o", rank)) }}
    }
}
