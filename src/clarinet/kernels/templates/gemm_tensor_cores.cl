% from "windows.cl" import locate_row, locate_cell with context
% set rank = window.size | length
% set S, itemsize = sum_type, x.dtype.itemsize
% set chunks, stage_bytes = tile.depth // 16, (tile.rows + tile.columns) * tile.depth
{# How the work-group's fetches of one step are laid over the two slabs. #}
% set x_down, w_down = group_size // (tile.depth // piece), group_size // chunks
% set warp_rows, warp_columns = tile.rows // tile.warps_down, tile.columns // tile.warps_across
% set down_count, across_count = warp_rows // 16, warp_columns // 8
{# Chunks change places within a row, so that any 8 rows of one chunk lie in different banks. #}
% macro address(row, chunk)
(({{ row }}) * {{ tile.depth }} + 16 * (({{ chunk }}) ^ (({{ row }}){{ " >> 1 & 3" if chunks == 4 else " & 7" }})))
% endmacro
// An implicit GEMM on tensor cores. A work-group makes {{ tile.rows }} rows by {{ tile.columns }} columns, and each warp {{ warp_rows }} by
// {{ warp_columns }} of them over 1/{{ tile.slices }} of the depth. That goes by in steps of {{ tile.depth }} bytes, which are fetched
// {{ stages - 1 }} steps ahead into a ring of local memory.
{{ signature }}
{
    {{ constants }}
    local uint4 ring[{{ local_bytes // 16 }}] __attribute__((aligned(128)));
    const uint x_ring = local_address(ring), w_ring = x_ring + {{ tile.rows * tile.depth }};

    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["group", "first_row", "first_column"], ["tiles_down", "tiles_across"], [1, tile.rows, tile.columns]) }}
    {{ unravel("item", ["slice", "warp_row", "warp_column", "lane"], [tile.warps_down, tile.warps_across, 32], [1, warp_rows, warp_columns, 1]) }}

    // What this work-item fetches. Rows and columns past the end repeat the last.
    {{ unravel("item", ["x_row", "x_byte"], [tile.depth // piece], [1, piece]) }}
    {{ unravel("item", ["w_row", "w_chunk"], [chunks]) }}
    % for n in range(tile.rows // x_down)
    {{ locate_row(n, "min(first_row + x_row + %d, rows - 1)" % (n * x_down)) }}
    % endfor
    % for n in range(tile.columns // w_down)
    const int column{{ n }} = min(first_column + shuffled(w_row + {{ n * w_down }}), columns - 1);
    % endfor

    % macro fetch(step, stage)
    if ({{ step }} < steps) {
        const int k = (uint)({{ step }} * {{ tile.depth }} + x_byte) / {{ itemsize }};
        {{ unravel("k", numbered("k", rank) + ["channel"], (window.size[1:] + (channels,)) if rank else []) }}
        % for n in range(tile.rows // x_down)
        {
            {{ locate_cell(n) }}
            const bool is_wanted = is_inside{{ " & (k < depth)" if is_ragged.depth }};
            const uint target = x_ring + {{ stage }} + {{ address("x_row + %d" % (n * x_down), "x_byte >> 4") }} + (x_byte & 15);
            global const {{ x.element }} *source = {{ x.pointer("group", "image%d" % n, *numbered("i", rank) + ["channel"]) }};
            % if border is defined
            fetch{{ piece }}(target, is_wanted ? source : {{ border.pointer("0") }}, true);
            % else
            fetch{{ piece }}(target, source, is_wanted);
            % endif
        }
        % endfor
        const int w_k = (uint)({{ step }} * {{ tile.depth }} + 16 * w_chunk) / {{ itemsize }};
        % for n in range(tile.columns // w_down)
        fetch16(w_ring + {{ stage }} + {{ address("w_row + %d" % (n * w_down), "w_chunk") }},
            {{ weights.pointer("group", "column%d" % n, "w_k") }}, {{ "w_k < depth" if is_ragged.depth else "true" }});
        % endfor
    }
    end_batch_of_fetches();
    % endmacro

    #pragma unroll
    for (int step = 0; step < {{ stages - 1 }}; step++) {
        {{ fetch("step", "step * %d" % stage_bytes) }}
    }

    {{ S }}4 sums[{{ down_count }}][{{ across_count }}] = { { ({{ S }}4)(0) } };
    const int a_row = warp_row + (lane & 15), a_chunk = 2 * slice + (lane >> 4);
    const int b_row = warp_column + (lane & 7) + (lane >> 4) * 8, b_chunk = 2 * slice + (lane >> 3 & 1);
    int stage = 0, free_stage = {{ (stages - 1) * stage_bytes }};
    #pragma unroll 1
    for (int step = 0; step < steps; step++) {
        await_fetches({{ stages - 2 }});
        % for chunk in range(0, chunks, 2 * tile.slices)
        {
            % for i in range(down_count)
            const uint4 a{{ i }} = load_matrices(x_ring + stage + {{ address("a_row", "a_chunk + %d" % chunk) }} + {{ 16 * i * tile.depth }});
            % endfor
            % for j in range(across_count // 2)
            const uint4 b{{ j }} = load_matrices(w_ring + stage + {{ address("b_row", "b_chunk + %d" % chunk) }} + {{ 16 * j * tile.depth }});
            % endfor
            % if loop.first
            // Here, the fetches' arithmetic hides the wait for the matrices.
            {{ fetch("(step + %d)" % (stages - 1), "free_stage") }}
            % endif
            % for i in range(down_count)
            %   for j in range(across_count)
            sums[{{ i }}][{{ j }}] = multiply_{{ x.element }}(a{{ i }}, b{{ j // 2 }}.{{ "hi" if j % 2 else "lo" }}, sums[{{ i }}][{{ j }}]);
            %   endfor
            % endfor
        }
        % endfor
        free_stage = stage;
        stage = stage == {{ (stages - 1) * stage_bytes }} ? 0 : stage + {{ stage_bytes }};
    }

    % if tile.slices > 1
    %   set slice_size = group_size // tile.slices
    // The first slice adds up the others' sums, which pass through the ring.
    local {{ S }}4 (*shares)[{{ down_count }}][{{ across_count }}][{{ slice_size }}] = (local void *)ring;
    %   for is_writer in (True, False)
    barrier(CLK_LOCAL_MEM_FENCE);
    %     if not is_writer
    if (slice > 0) return;
    %     endif
    #pragma unroll
    for (int n = 0; n < {{ down_count * across_count }}; n++) {
        const int i = n / {{ across_count }}, j = n % {{ across_count }};
        % if is_writer
        if (slice > 0) shares[slice - 1][i][j][item % {{ slice_size }}] = sums[i][j];
        % else
        for (int other = 0; other < {{ tile.slices - 1 }}; other++) sums[i][j] += shares[other][i][j][item];
        % endif
    }
    %   endfor
    % endif

    #pragma unroll
    for (int r = 0; r < {{ 2 * down_count }}; r++) {
        #pragma unroll
        for (int j = 0; j < {{ across_count }}; j += 4) {
            const int row = first_row + warp_row + 8 * r + lane / 4;
            const int column = first_column + warp_column + 8 * (j + lane % 4);
            const {{ S }}8 values = r % 2
                % for part in ("hi", "lo")
                {{ "?" if loop.first else ":" }} ({{ S }}8)({% for n in range(4) %}{{ ", " * (n > 0) }}sums[r / 2][j + {{ n }}].{{ part }}{% endfor %}){{ ";" if loop.last }}
                % endfor
            // Without a test, the epilogue's loads for the whole tile can be in flight together.
            if ({{ "row < rows" if is_ragged.rows else "true" }} && {{ "column < columns" if is_ragged.columns else "true" }}) {
                {{ out.store("values", "group", "row", "column") }}
            }
        }
    }
}
