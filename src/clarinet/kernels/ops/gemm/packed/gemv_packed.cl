% import "ops/gemm/packed/expand.cl" as expand
% import "ops/gemm/packed/rms_prologue.cl" as norm with context
% import "ops/gemm/packed/staged_row.cl" as staged with context
% set stride = split.slices * split.step
% set names = range(matrices | length)
% macro for_each_sum()
    % for m in names
    %   for r in range(tile_rows)
    {{ caller("sum%d_%d" % (m, r), m * tile_rows + r) }}
    %   endfor
    % endfor
% endmacro
// GEMV on packed weights, with sliced-K. A work-item makes 4 columns of {{ tile_rows }} rows, over 1/{{ split.slices }} of the depth in
// steps of {{ split.step }}, and {{ split.across }} of them lie side by side. The slices are added up through local memory.
% if gate is defined
// It multiplies by two matrices, and the first result is an operand of the second one's epilogue.
% endif
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int item = get_local_id(0);
    {{ unravel("item", ["slice", "place"], [split.across], [1, 4]) }}
    // Rows and columns past the end repeat the last and are not stored.
    const int column = min(first_column + place, (columns - 1) & ~3);
    % if is_pipelined
    // The weights are loaded a step ahead of their use.
    {{ expand.load_run(matrices[0], "_first", "min(slice * %d, depth - %d)" % (split.step, split.step), "column", split.step) }}
    {{ expand.copy_run(matrices[0], "_next", "_first", split.step, "") }}
    wait_for_inputs();
    % endif
    {{ norm.begin() if epsilon }}
    {{ staged.begin() if staged_vectors }}

    % call(sum, n) for_each_sum()
    float4 {{ sum }} = 0;
    % endcall
    #pragma unroll {{ unrolled }}
    for (int first = 0; first < depth; first += {{ stride }}) {
        const int k = first + slice * {{ split.step }};
        % if is_ragged
        if (k >= depth) break;
        % endif
        % for m in names
        %   if is_pipelined
        {{ expand.copy_run(matrices[m], m, "_next", split.step, "const ") }}
        if (k + {{ stride }} < depth) {
            {{ expand.load_run(matrices[m], "_later", "k + %d" % stride, "column", split.step) }}
            {{ expand.copy_run(matrices[m], "_next", "_later", split.step) }}
        }
        %   else
        {{ expand.load_run(matrices[m], m, "k", "column", split.step) }}
        %   endif
        float4 {{ numbered("part%d_" % m, tile_rows, " = 0") | join(", ") }};
        % endfor
        % for start in range(0, split.step, x.width)
        {
            % if staged_vectors
            {{ staged.load("k", start) }}
            % elif epsilon
            {{ norm.load("k + %d" % start) }}
            % else
            %   for r in range(tile_rows)
            const {{ x.type }} x{{ r }} = {{ x.load("min(first_row + %d, rows - 1)" % r, "k + %d" % start) }};
            %   endfor
            % endif
            % for n in range(x.width)
            %   for m in names
            const float4 w{{ m }}_{{ n }} = {{ expand.level(matrices[m], m, start + n) }};
            %     for r in range(tile_rows)
            part{{ m }}_{{ r }} += {{ lane("x%d" % r, n, x.width) }} * w{{ m }}_{{ n }};
            %     endfor
            %   endfor
            % endfor
        }
        % endfor
        % for m in names
        %   for r in range(tile_rows)
        sum{{ m }}_{{ r }} += {{ expand.scaled(matrices[m], m, "part%d_%d" % (m, r)) }};
        %   endfor
        % endfor
    }

    % if split.slices > 1
    local float4 partials[{{ tile_rows * names | length }}][{{ group_size }}];
    %   for left, count in split.rounds
    %     call(sum, n) for_each_sum()
    if (slice < {{ left * count }}) partials[{{ n }}][item] = {{ sum }};
    %     endcall
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice < {{ left }}) {
        for (int other = 1; other < {{ count }}; other++) {
            % call(sum, n) for_each_sum()
            {{ sum }} += partials[{{ n }}][item + other * {{ left * split.across }}];
            % endcall
        }
    }
    %   endfor
    % endif

    % for r in range(tile_rows)
    if (slice == 0 && first_row + {{ r }} < rows && first_column + place < columns) {
        const int row = first_row + {{ r }};
        % if gate is defined
        float4 gated;
        {{ gate.apply("sum0_%d" % r, "row", "column", then="gated = result;") }}
        %   set arguments = ["sum1_%d" % r]
        %   for operand in last.operands
        %     set _ = arguments.append(operand.load("row", "column"))
        %   endfor
        %   set _ = arguments.insert(1 + gate_position, "gated")
        {{ last.on(arguments, then=out.store("result", "row", "column") | join("\n")) }}
        % else
        {{ out.store("sum0_%d" % r, "row", "column") }}
        % endif
    }
    % endfor
}
