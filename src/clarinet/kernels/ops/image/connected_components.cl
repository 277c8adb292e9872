% from "ops/image/masks.cl" import for_each_odd, from_bits with context
{# Moves `at` up to its root, and shortens the way for those who come after. #}
% macro climb(at)
    for (int parent; {{ at }} >= 0 && (parent = atomic_read(parents + {{ at }})) != {{ at }};) {
        const int next = parent < 0 ? parent : atomic_read(parents + parent);
        if (next != parent) atomic_min(parents + {{ at }}, next);
        {{ at }} = next;
    }
% endmacro
// Connected components by lock-free union-find, for hysteresis; this is step "{{ step }}" of start, join and finish.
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
            % if step != "finish"
            % for dy in (-1, 0, 1)
            %   for dx in (-1, 0, 1) if dy or dx
            %     set row, column = "o0 + %d" % dy, "o1 + n + %d" % dx
            const int {{ ["north", "", "south"][dy + 1] + ["west", "", "east"][dx + 1] }} = (uint)({{ row }}) < height && (uint)({{ column }}) < width ? {{ x.scalars.load(row, column) }} : 0;
            %   endfor
            % endfor
            // What it has to be joined with. Earlier neighbours that touch each other see to that themselves.
            const bool is_by_strong = (northwest | north | northeast | west | east | southwest | south | southeast) & {{ strong }};
            const int left = north == {{ weak }} ? own - width : west == {{ weak }} ? own - 1 : northwest == {{ weak }} ? own - width - 1 : own;
            const int right = north != {{ weak }} && northeast == {{ weak }} ? own - width + 1 : own;
            const int first_parent = is_by_strong ? -1 : min(left, right);
            % endif
            % if step == "start"
            parents[own] = first_parent;
            % elif step == "join"
            #pragma nounroll
            for (int side = 0; side < 2; side++) {
                int other = side ? right : left;
                if (other == first_parent) continue;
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
