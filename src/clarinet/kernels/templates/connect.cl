% from "sparse.cl" import for_each_odd, from_bits with context
{# Moves `at` up to its root, and shortens the way for those who come after. #}
% macro climb(at)
    for (int parent; {{ at }} >= 0 && (parent = atomic_or(parents + {{ at }}, 0)) != {{ at }};) {
        const int next = parent < 0 ? parent : atomic_or(parents + parent, 0);
        if (next != parent) atomic_min(parents + {{ at }}, next);
        {{ at }} = next;
    }
% endmacro
// Connects weak pixels to strong ones by union-find; this is step "{{ step }}" of start, join and finish.
// Each weak pixel has a parent that comes before it, or is a root. All strong pixels are the root -1.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    global int *parents = {{ notes.pointer("0", "0") }};

    {{ each_vector }}
    {
        const {{ x.type }} kinds = {{ x.load("o0", "o1", fill="0") }};
        uint connected = 0;
        % call for_each_odd("kinds")
            int own = o0 * width + o1 + n;
            % if step == "start"
            parents[own] = own;
            % elif step == "join"
            for (int row = max(o0 - 1, 0); row <= min(o0 + 1, height - 1); row++)
            for (int column = max(o1 + n - 1, 0); column <= min(o1 + n + 1, width - 1); column++) {
                const int kind = {{ x.scalars.load("row", "column") }};
                int other = kind == {{ strong }} ? -1 : row * width + column;
                if (kind != {{ strong }} && (kind != {{ weak }} || other >= o0 * width + o1 + n)) continue;
                // Another work-item may hang the later root elsewhere first; then join with that.
                for (int a = own; a != other;) {
                    {{ climb("a") }}
                    {{ climb("other") }}
                    const int later = max(a, other), earlier = min(a, other);
                    if (later == earlier) break;
                    const int found = atomic_min(parents + later, earlier);
                    a = found == later ? earlier : found;
                    other = earlier;
                }
            }
            % else
            {{ climb("own") }}
            connected |= (own < 0) << n;
            % endif
        % endcall
        % if step == "finish"
        const {{ x.type }} mask = (kinds >> (uchar)1 & (uchar)1) | {{ from_bits("connected") }};
        {{ out.store("mask", "o0", "o1") }}
        % endif
    }
}
