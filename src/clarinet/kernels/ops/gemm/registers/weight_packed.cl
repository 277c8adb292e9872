{# Expands packed weights in registers, a step's worth at a time. #}
% import "ops/gemm/packed/expand.cl" as expand

% macro begin()
    % for v in range(vectors)
    const int column{{ v }} = (panel * {{ vectors }} + {{ v }}) * {{ weights.width }};
    % endfor
% endmacro

{# Declares w<k>_0, w<k>_1...: the vectors of the step's k-th row. #}
% macro load(k)
    % for v in range(vectors)
    {{ expand.load_run(packed, v, "c", "column%d" % v, x.width) if k == 0 }}
    %   set type = vector("half", weights.width) if half_run else weights.type
    const {{ type }} w{{ k }}_{{ v }} = {{ "convert_" + type if half_run }}({{ expand.weight(packed, v, k) }});
    % endfor
% endmacro
