{# Declares `name`: whether a lane of `mask`, a comparison of vectors, is true. PoCL's `any` would be a call. #}
% macro any_lane(name, mask, width)
    const {{ vector("int", width) }} {{ name }}{{ width }} = convert_{{ vector("int", width) }}({{ mask }});
    % for n in (8, 4, 2, 1) if n < width
    const {{ vector("int", n) }} {{ name }}{{ n }} = {{ name }}{{ 2 * n }}.lo | {{ name }}{{ 2 * n }}.hi;
    % endfor
    const bool {{ name }} = {{ name }}1 != 0;
% endmacro
