// Dynamic update of a slice, in place, with an undo log: `saved` gets the rows that are overwritten.
// layout.py describes the header.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    global int *own = {{ header.pointer("item", "0") }};
    const int start = {{ starts.load("item") }}, permit = own[{{ permit }}];
    if (head == 0 && row == 0 && column == 0) {
        own[{{ start }}] = start;
        own[{{ updates }}]++;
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
