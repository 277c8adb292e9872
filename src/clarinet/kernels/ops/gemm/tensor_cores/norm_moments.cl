{# The epilogue of a product before a deferred norm. Neighbouring lanes have a block of 32 columns of a row. #}
% import "ops/gemm/tensor_cores/epilogue_sliced.cl" as sliced with context

{# Declares `name` as the sum over the block of a `term`, which is a vector. #}
% macro block_sum(name, term)
    const {{ out.type }} {{ name }}{{ out.width }} = {{ term }};
    % for n in (4, 2, 1) if n < out.width
    const {{ vector("float", n) }} {{ name }}{{ n }} = {{ name }}{{ 2 * n }}.lo + {{ name }}{{ 2 * n }}.hi;
    % endfor
    float {{ name }} = {{ name }}1;
    % for distance in (1, 2, 4, 8) if distance * out.width < 32
    {{ name }} += shuffle_xor({{ name }}, {{ distance }});
    % endfor
% endmacro

{# What is taken from a block before it is rounded: its mean, unless that may be an outlier's. #}
% macro shift(mean, squares)
(32 * {{ mean }} * {{ mean }} > {{ squares }} ? {{ mean }} : 0)
% endmacro

% macro begin()
    {{ sliced.locate_shares() }}
    const {{ gain.type }} gains = {{ gain.load("near_column") }};
    % for n in sliced.shares
    %   for operand in maps.operands
    const {{ operand.type }} {{ operand.name }}_value{{ n }} = {{ operand.load("group", "near_row%d" % n, "near_column") }};
    %   endfor
    % endfor
% endmacro

% macro store()
    {{ sliced.leave_sums() }}
    % for n in sliced.shares
    %   set at = "group", "near_row%d" % n, "near_column"
    {
        // Lanes that lie outside have to reach the shuffles too.
        {{ sliced.add_up(n) }}
        {{ maps.on(["total"] + numbered("maps", maps.operands | length, "_value%d" % n), then="total = result;") }}
        % if centers
        {{ block_sum("mean", "total / 32") }}
        % else
        const float mean = 0;
        % endif
        {{ block_sum("squares", "(total - mean) * (total - mean)") }}
        if ({{ sliced.is_inside(n) }}) {
            const {{ out.type }} shifted = (total - {{ shift("mean", "squares") }}) * gains;
            const float2 pair = (float2)(mean, squares);
            if (own_column % 32 == 0) {{ moments.store("pair", at[1], "near_column / 16") | join("\n") }}
            {{ copy.store("shifted", *at) | join("\n") }}
            {{ out.store("total", *at) | join("\n") }}
        }
    }
    % endfor
% endmacro
