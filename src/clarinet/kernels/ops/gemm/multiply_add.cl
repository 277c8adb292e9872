{# Adds the product of a scalar and a vector to `total`. They may be words of small integers. #}
% macro multiply_add(total, x, weights, width, in_half=False)
    % if dot_product
    {{ total }} = {{ dot_product.name }}_{{ width }}(({{ vector("int", width) }})({{ "%s ^ (int)0x80808080" % x if dot_product.takes_unsigned else x }}), {{ weights }}, {{ total }});
    % elif in_half
    {{ total }} = half_multiply_add(({{ vector("half", width) }})({{ x }}), {{ weights }}, {{ total }});
    % else
    {{ total }} += {{ x }} * {{ weights }};
    % endif
% endmacro
