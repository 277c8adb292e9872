{# Has the copy engine bring the weights into w_ring, from a buffer in which they lie just as they will there. #}
% import "targets/nvidia_warpgroups.cl" as ptx

% macro assign_items()
% endmacro

{# What a last tile lacks stays as it is in the ring, and makes sums that are not stored. #}
% macro begin()
    const int w_bytes = {{ "min(%d, stored_columns - first_column)" % tile.columns if is_ragged.columns else tile.columns }} * {{ tile.depth }};
% endmacro

{# Starts the copy of one step, to the ring's offset `stage`. The mbarrier `filled` waits for it. #}
% macro fetch(step, stage)
    if (item == 0) {
        {{ ptx.bulk_copy("w_ring + " + stage, weights.pointer("group", step, "first_column", "0"), "w_bytes", "filled") }}
    }
% endmacro
