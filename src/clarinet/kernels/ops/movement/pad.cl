{# Declares i`axis`, the input's coordinate for the output's `at`. With a constant, it may lie outside. #}
% macro locate(axis, at)
    % set i, n = "i%d" % axis, "extent%d" % axis
    int {{ i }} = {{ at }} - before{{ axis }};
    % if axis in padded and mode == "edge"
    {{ i }} = clamp({{ i }}, 0, {{ n }} - 1);
    % elif axis in padded and mode == "wrap"
    {{ i }} = ({{ i }} % {{ n }} + {{ n }}) % {{ n }};
    % elif axis in padded and mode != "constant"
    {#  There and back again is one period; "symmetric" visits the ends twice. #}
    %   set twice = 1 if mode == "symmetric" else 0
    const int period{{ axis }} = max(2 * ({{ n }} - {{ 1 - twice }}), 1);
    {{ i }} = ({{ i }} < 0 ? -{{ i }} - {{ twice }} : {{ i }}) % period{{ axis }};
    {{ i }} = min({{ i }}, period{{ axis }} - {{ twice }} - {{ i }});
    % endif
% endmacro
% macro if_inside(axes)
    % for axis in padded if mode == "constant" and axis < axes
    if ((uint)i{{ axis }} < extent{{ axis }})
    % endfor
% endmacro
% set last = rank - 1
// Padding. Each vector comes from the input that its position falls on.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(last)
        {{ locate(axis, "o%d" % axis) }}
        % endfor
        {{ x.type }} value = {{ filled }};
        % if is_shifted
        const int first = o{{ last }} - before{{ last }};
        if (first >= 0 && first + {{ x.width }} <= extent{{ last }}) {
            {{ if_inside(last) }}
            value = {{ x.read(x.pointer(*numbered("i", last) + ["first"])) }};
        } else {
            union { {{ x.type }} all; {{ x.scalars.type }} each[{{ x.width }}]; } lanes = {value};
            #pragma nounroll
            for (int n = 0; n < {{ x.width }}; n++) {
                {{ locate(last, "o%d + n" % last) }}
                {{ if_inside(rank) }}
                lanes.each[n] = {{ x.scalars.load(*numbered("i", rank)) }};
            }
            value = lanes.all;
        }
        % else
        {{ locate(last, "o%d" % last) }}
        {{ if_inside(rank) }}
        value = {{ x.load(*numbered("i", rank), fill=value) }};
        % endif

        {{ out.store("value", *numbered("o", rank)) }}
    }
}
