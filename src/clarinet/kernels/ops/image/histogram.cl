% if is_shared
// Privatized histogram. A work-group tallies a chunk of the input in local memory.
% else
// Privatized histogram. A work-item tallies a chunk of the input, with neighbours in separate tallies.
% endif
{{ signature }}
{
    {{ constants }}
    % if is_shared
    const int task = get_group_id(0), rank = get_local_id(0);
    local int tally[{{ bins }}];
    for (int bin = rank; bin < {{ bins }}; bin += {{ group_size }}) tally[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    % else
    const int task = {{ work_item }}, rank = 0;
    global int *tally = {{ tallies.pointer("task * %d" % x.width, "0") }};
    for (int bin = 0; bin < {{ bins * x.width }}; bin++) tally[bin] = 0;
    % endif

    const int start = task * chunk, end = min(start + chunk, length);
    % if is_shared
    for (int i = start + rank * {{ x.width }}; i < end; i += {{ group_size * x.width }}) {
        const {{ x.type }} values = {{ x.load("i") }};
        % for n in range(x.width)
        %   set value = lane("values", n, x.width)
        if (i + {{ n }} < end && (uint){{ value }} < {{ bins }}) atomic_inc(tally + {{ value }});
        % endfor
    }
    % else
    int i = start;
    for (; i <= end - {{ x.width }}; i += {{ x.width }}) {
        % for n in range(x.width)
        const uint value{{ n }} = {{ x.scalars.load("i + %d" % n) }};
        % endfor
        % for n in range(x.width)
        if (value{{ n }} < {{ bins }}) (tally + {{ n * bins }})[value{{ n }}]++;
        % endfor
    }
    for (; i < end; i++) {
        const uint value = {{ x.scalars.load("i") }};
        if (value < {{ bins }}) tally[value]++;
    }
    % endif

    % if is_shared
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = rank; bin < {{ bins }}; bin += {{ group_size }}) *({{ tallies.pointer("task", "bin") }}) = tally[bin];
    % endif
}
