% from "ops/selection/entries.cl" import declare_block, declare_digit, declare_key, key_type, position_of with context
% from "ops/selection/radix.cl" import declare_task, exclusive_sum, for_each_own_digit, sum_lower_digits, synchronize with context
// Radix selection. A work-group of {{ items_per_task }} finds the key of a block's last winner, a digit at a time from the top.
// It then lists the `count` winners in the order in which they lie.
{{ signature }}
{
    {{ constants }}
    {{ declare_task() }}
    {{ declare_block() }}
    local int tally[256], verdict[2], sums[{{ items_per_task }}];
    local int2 pairs[{{ items_per_task }}];

    {{ key_type }} bound = 0;
    int ties = count;  // The winners among those that begin as the bound does.
    #pragma nounroll
    for (int shift = 8 * sizeof(bound) - 8; shift >= 0; shift -= 8) {
        % call for_each_own_digit()
            tally[digit] = 0;
        % endcall
        {{ synchronize() }}
        for (int i = start + rank; i < end; i += {{ items_per_task }}) {
            {{ declare_key("i") }}
            {{ declare_digit() }}
            if ((key ^ bound) >> shift < 256) atomic_inc(tally + digit);
        }
        {{ synchronize() }}
        {{ sum_lower_digits("tally[digit]") }}
        % call for_each_own_digit()
            if (before < ties && ties <= before + tally[digit]) {
                verdict[0] = 255 - digit;
                verdict[1] = ties - before;
            }
            before += tally[digit];
        % endcall
        {{ synchronize() }}
        bound |= ({{ key_type }})verdict[0] << shift;
        ties = verdict[1];
    }

    const int share = (end - start + {{ items_per_task - 1 }}) / {{ items_per_task }};
    const int own_start = min(start + rank * share, end), own_end = min(own_start + share, end);
    int2 seen = 0;  // How many are above the bound, and how many at it.
    for (int i = own_start; i < own_end; i++) {
        {{ declare_key("i") }}
        seen += (int2)(key > bound, key == bound);
    }
    {{ exclusive_sum("seen", "pairs") }}
    int equal = seen.y, place = block * count + seen.x + min(equal, ties);
    for (int i = own_start; i < own_end; i++) {
        {{ declare_key("i") }}
        if (key > bound || (key == bound && equal++ < ties)) {
            {{ keys.store("key", "row", "place") | join("\n") }}
            {{ out.store(position_of("i"), "row", "place") | join("\n") }}
            place++;
        }
    }
}
