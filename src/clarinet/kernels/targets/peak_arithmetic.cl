// Independent chains of multiply-adds in registers, which no real layer can outrun.
// `step` is the next value of a chain's `sum`, given the vectors `a` and `b`.
% set T = vector(element, width)
kernel void KERNEL_NAME(global {{ element }} *out, const int zero)
{
    const {{ T }} a = ({{ T }})(({{ element }})(zero - 1)), b = ({{ T }})(({{ element }})(zero + 3));
    const {{ T }} lanes = ({{ T }})({{ range(width) | join(", ") }}) + ({{ element }})(get_global_id(0) % 8);
% for i in range(chains)
    {{ T }} sum{{ i }} = lanes + ({{ element }}){{ i }};
% endfor
    for (int done = zero; done < {{ rounds }}; done++) {
% for _ in range(steps)
%   for i in range(chains)
        sum{{ i }} = {{ step.format(sum="sum%d" % i) }};
%   endfor
% endfor
    }
    const {{ T }} total = {{ numbered("sum", chains) | join(" + ") }};
    // The compiler cannot know that this hardly ever stores, and so has to compute the sums.
    // Not by `any`, which PoCL cannot call on the widest vectors.
    if ({% for i in range(width) %}{{ " + " * (i > 0) }}{{ lane("total", i, width) }}{% endfor %} == 12345) *(global {{ T }} *)out = total;
}
