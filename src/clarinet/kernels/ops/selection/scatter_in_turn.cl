% from "ops/selection/lanes.cl" import any_lane
% set unsigned, batch = "u" + targets.element, 128
% set place = ["row"] if is_column else ["row", "column"]
% macro apply_update()
    % set target = out.scalars if is_column else out
    const int row = {{ targets.scalars.load("i") }};
    for (int column = 0; column < columns; column += {{ target.width }}) {
        {{ target.type }} value = {{ updates.load("i", "column") }};
        % if combine != "replace"
        const {{ target.type }} present = {{ target.load(*place) }};
        value = {{ operation(combine, ["present", "value"], out.dtype, target.width) }};
        % endif
        {{ target.store("value", *place) | join("\n") }}
    }
% endmacro
// Scatter in place. A work-item copies a range of the rows, and applies their updates in order, while its core has them.
{{ signature }}
{
    {{ constants }}
    const {{ unsigned }} first = min((int){{ work_item }} * share, rows), owned = min(share, rows - (int)first);

    for (int row = first; row < (int)(first + owned); row += {{ out.width if is_column else 1 }})
    for (int column = 0; column < columns; column += {{ out.width }}) {
        const {{ out.type }} value = {{ base.load(*place) }};
        {{ out.store("value", *place) | join("\n") }}
    }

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
