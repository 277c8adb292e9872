// Dynamic update of a slice, in place, with an undo log that gets the rows which are overwritten. A
// work-item serves the same place of each cache. layout.py describes the headers.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const int start = {{ starts.load("item") }};
    % for cache, rows, header, saved in caches
    {
        global int *fields = {{ header.pointer("item", "0") }};
        const int permit = fields[{{ permit }}];
        if (head == 0 && row == 0 && column == 0) {
            fields[{{ start }}] = start;
            fields[{{ updates }}]++;
        }
        if (start >= -row && start < length - row) {
            const {{ rows.type }} old = {{ cache.load("item", "head", "start + row", "column") }};
            {{ saved.store("old", "item", "head", "row", "column") | join("\n") }}
            if (permit <= 0 || permit - 1 == start) {
                const {{ rows.type }} value = {{ rows.load("item", "head", "row", "column") }};
                {{ cache.store("value", "item", "head", "start + row", "column") | join("\n") }}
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
