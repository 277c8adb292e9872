// Dynamic update of a slice, in place, with an undo log that gets the rows which are overwritten. A
// work-item serves the same place of each cache. layout.py describes the headers.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const int start = {{ starts.load("item") }};
    const bool is_inside = start >= -row && start < length - row;
    // All loads come first, so that they are in flight together.
    % for cache, rows, header, saved in caches
    global int *fields{{ loop.index0 }} = {{ header.pointer("item", "0") }};
    const int permit{{ loop.index0 }} = fields{{ loop.index0 }}[{{ permit }}];
    const {{ rows.type }} value{{ loop.index0 }} = {{ rows.load("item", "head", "row", "column") }};
    {{ rows.type }} old{{ loop.index0 }} = 0;
    if (is_inside) old{{ loop.index0 }} = {{ cache.load("item", "head", "start + row", "column") }};
    % endfor
    % for cache, rows, header, saved in caches
    {
        const int permit = permit{{ loop.index0 }};
        if (head == 0 && row == 0 && column == 0) {
            fields{{ loop.index0 }}[{{ start }}] = start;
            atomic_inc(fields{{ loop.index0 }} + {{ updates }});
        }
        if (is_inside) {
            {{ saved.store("old%d" % loop.index0, "item", "head", "row", "column") | join("\n") }}
            if (permit <= 0 || permit - 1 == start) {
                {{ cache.store("value%d" % loop.index0, "item", "head", "start + row", "column") | join("\n") }}
            }
        }
        % if truncates
        if (permit == {{ copied }} && start < length - count - row) {
            const {{ rows.type }} zero = {{ zero }};
            for (int later = max(start, -count) + count + row; later < length; later += count) {
                {{ cache.store("zero", "item", "head", "later", "column") | join("\n") }}
            }
        }
        % endif
    }
    % endfor
}
