% from "ops/selection/lanes.cl" import any_lane
% set unsigned, batch = "u" + targets.element, 128
% macro apply_update()
    const int row = {{ targets.scalars.load("i") }};
    for (int column = 0; column < columns; column += {{ out.width }}) {
        {{ out.type }} value = {{ updates.load("i", "column") }};
        % if combine != "replace"
        const {{ out.type }} present = {{ out.load("row", "column") }};
        value = {{ operation(combine, ["present", "value"], out.dtype, out.width) }};
        % endif
        {{ out.store("value", "row", "column") | join("\n") }}
    }
% endmacro
// Scatter in place. A work-item owns a range of the rows, and applies their updates in order.
{{ signature }}
{
    {{ constants }}
    const {{ unsigned }} first = min((int){{ work_item }} * share, rows), owned = min(share, rows - (int)first);

    for (int start = 0; start < length; start += {{ batch }}) {
        const int end = start + min({{ batch }}, length - start);
        // Neighbouring updates often go to neighbouring rows, so that all or none of a batch are its own.
        if (end - start == {{ batch }}) {
            {{ targets.type }} some = 0, others = 0;
            for (int i = start; i < end; i += {{ targets.width }}) {
                const {{ targets.type }} is_own = as_u{{ targets.type }}({{ targets.whole.load("i") }}) - first < owned;
                some |= is_own;
                others |= !is_own;
            }
            {{ any_lane("has_some", "some", targets.width) }}
            {{ any_lane("has_others", "others", targets.width) }}
            if (!has_some) continue;
            if (!has_others) {
                for (int i = start; i < end; i++) {
                    {{ apply_update() }}
                }
                continue;
            }
        }

        // A branch for each update could not be predicted.
        int listed[{{ batch }}], count = 0;
        for (int i = start; i < end; i++) {
            listed[count] = i;
            count += ({{ unsigned }}){{ targets.scalars.load("i") }} - first < owned;
        }
        for (int n = 0; n < count; n++) {
            const int i = listed[n];
            {{ apply_update() }}
        }
    }
}
