% set indices = dict(by_axis)
{# PoCL would call `convert_int_sat` out of line. #}
% macro saturated(index, dtype)
    % if dtype.kind == "f"
    convert_int_sat({{ index }})
    % elif dtype.kind == "u"
    {{ index }} > INT_MAX ? INT_MAX : (int){{ index }}
    % else
    {{ index }} == (int){{ index }} ? (int){{ index }} : {{ index }} < 0 ? INT_MIN : INT_MAX
    % endif
% endmacro
// Gather. Indices are clamped, whatever the data holds.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % for axis in range(rank)
        %   if axis in indices
        const {{ indices[axis].type }} given{{ axis }} = {{ indices[axis].load(*numbered("o", rank)) }};
        const int wanted{{ axis }} = {{ saturated("given%d" % axis, indices[axis].dtype) }};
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
