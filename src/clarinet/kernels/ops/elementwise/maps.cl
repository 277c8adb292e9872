// Horizontal fusion of {{ maps | length }} maps. Each has a range of the work-items, which make one vector each.
{{ signature }}
{
    {{ constants }}
    const int id = {{ work_item }};

    % for out in maps
    %   set i = loop.index0
    {{ "else if" if i else "if" }} (id < end{{ i }}) {
        {{ unravel("(id - end%d)" % (i - 1) if i else "id", ["row", "column"], ["vectors%d" % i], [1, out.width]) }}
        {{ out.store(None, "row", "column") }}
    }
    % endfor
}
