% from "ops/gemm/im2col.cl" import locate_row with context
% import input_loader as inputs with context
% import weight_loader as panel with context
% import "ops/gemm/registers/multiply.cl" as multiply with context
% import "ops/gemm/registers/epilogue.cl" as epilogue with context
% macro step(loader, height)
    {{ loader.load(height) }}
    % for k in range(step_depth)
    {{ panel.load(k) }}
    {{ multiply.outer_product(k, height) }}
    % endfor
% endmacro
% macro multiply_rows(height)
    % call inputs.for_each_tap(height)
        % call multiply.for_each_step(unrolling if height == tile_rows and not interior_loader else 0)
            {{ step(inputs, height) }}
        % endcall
    % endcall
% endmacro
// Implicit GEMM with register tiling. A work-item makes {{ tile_rows }} rows by {{ vectors }} vectors of columns. At
// each step it adds the outer product of one input from each row and the next row of a panel of weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    % if order == "in_blocks"
    const int first_row = block * block_rows + row_in_block;
    if (first_row >= rows) return;
    % elif order == "by_group"
    // The compiler sees that a whole wave reads the same weights, and loads them once for it.
    const int first_row = first_of_group + get_local_id(0) * {{ tile_rows }};
    if (first_row >= rows) return;
    % endif

    % if overlaps
    // The last tile overlaps the one before it, so that it is whole.
    const int top = min(first_row, rows - {{ tile_rows }});
    % elif short_heights | length == tile_rows - 1 > 3
    // A low tile waits for its own sums, so the last one takes two rows from the one before it.
    const int left_over = (uint)rows % {{ tile_rows }}, seam = rows - left_over;
    const int taken = seam && left_over && left_over < {{ tile_rows - 2 }} ? 2 : 0;
    const int top = first_row == seam ? seam - taken : first_row;
    const int bottom = first_row + {{ tile_rows }} == seam ? seam - taken : rows;
    % else
    const int top = first_row, bottom = rows;
    % endif
    % if order == "sweeping"
    #pragma nounroll
    for (int panel = part * panels; panel < (part + 1) * panels; panel++) {
    % endif
    % if not overlaps
    // Rows past the end repeat the last one and are not stored.
    % endif
    % for r in range(tile_rows)
    {{ locate_row(r, ("(top + %d)" if overlaps else "min(top + %d, bottom - 1)") % r) }}
    {{ multiply.declare_sums(r) }}
    % endfor

    % if prefetches_results
    if (is_result_large) {
        {{ epilogue.prefetch_next_tile() }}
    }
    % endif
    {{ panel.begin() }}

    % if steps_pointers
    // As wide as a pointer and in bytes, so that a step is a single addition.
    const ptrdiff_t x_step = x_bytes;
    % endif
    % if interior_loader
    %   import interior_loader as interior with context
    {{ interior.begin() }}
    if (is_interior) {
        % call interior.for_each_step()
            {{ step(interior, tile_rows) }}
        % endcall
    } else
    % endif
    % for height in short_heights
    if (bottom - top == {{ height }}) {
        {{ multiply_rows(height) }}
    } else
    % endfor
    {{ multiply_rows(tile_rows) }}
    {{ multiply.finish() }}
    {{ epilogue.store() }}
    % if order == "sweeping"
    }
    % endif
}
