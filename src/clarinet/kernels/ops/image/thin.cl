% from "ops/image/masks.cl" import for_each_odd, from_bits with context
// Greedy minimum-distance suppression; this is step "{{ step }}" of start and finish. A pixel's verdict follows from those of
// the better ones near it. A work-item climbs to one whose verdict it can tell, notes that, and starts
// over. So it never waits for another, and all come to the same verdicts.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    global int *verdicts = {{ notes.pointer("0", "0") }};
    const int open = 0, kept = 1, dropped = 2;

    {{ each_vector }}
    {
        const {{ x.type }} marks = {{ x.load("o0", "o1", fill="0") }};
        uint winners = 0;
        % call for_each_odd("marks")
            const int own = o0 * width + o1 + n;
            % if step == "start"
            verdicts[own] = open;
            % else
            for (int at = own; atomic_read(verdicts + own) == open;) {
                const int y0 = at / width, x0 = at % width;
                const float score = {{ scores.load("y0", "x0") }};
                int rival = -1;
                bool is_beaten = false;
                for (int row = max(y0 - reach0, 0); row <= min(y0 + reach0, height - 1) && !is_beaten; row++)
                for (int column = max(x0 - reach1, 0); column <= min(x0 + reach1, width - 1); column++) {
                    if (!({{ x.scalars.load("row", "column") }} & 1)) continue;
                    const int dy = (row - y0) * spacing0, dx = (column - x0) * spacing1, other = row * width + column;
                    const float theirs = {{ scores.load("row", "column") }};
                    const bool is_better = theirs > score || (theirs == score && other < at);
                    if (!is_better || (uint)(dy * dy) + (uint)(dx * dx) >= far_enough) continue;
                    const int known = atomic_read(verdicts + other);
                    is_beaten |= known == kept;
                    if (known == open) rival = other;
                }
                if (is_beaten || rival < 0) atomic_xchg(verdicts + at, is_beaten ? dropped : kept);
                at = is_beaten || rival < 0 ? own : rival;
            }
            // Read again, because llvmpipe loses what a work-item read while others go on looping.
            winners |= (atomic_read(verdicts + own) == kept) << n;
            % endif
        % endcall
        % if step == "finish"
        const {{ x.type }} mask = winners ? {{ from_bits("winners") }} : ({{ x.type }})(0);
        {{ out.store("mask", "o0", "o1") }}
        % endif
    }
}
