{# Adds the product of a scalar and a vector to `total`. They may be words of small integers. #}
% macro multiply_add(total, x, weights, width)
    % if dot_product
    {{ total }} = {{ dot_product.name }}_{{ width }}(({{ vector("int", width) }})({{ x }}), {{ weights }}, {{ total }});
    % else
    {{ total }} += {{ x }} * {{ weights }};
    % endif
% endmacro
