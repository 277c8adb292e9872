{# For a tile whose sums, sum<r>_<v>, take in runs of products that were added up in half. #}
% macro declare_parts(rows, vectors)
    % for r in range(rows)
    {{ vector("half", weights.width) }} {{ numbered("part%d_" % r, vectors, " = 0") | join(", ") }};
    % endfor
% endmacro

% macro add_parts(rows, vectors)
    % for r in range(rows)
    %   for v in range(vectors)
    sum{{ r }}_{{ v }} += convert_{{ weights.type }}(part{{ r }}_{{ v }});
    %   endfor
    % endfor
% endmacro

% macro check_overflow(rows, vectors)
    % if overflow_flag
    // A sum that has overflowed in half is infinite or NaN by now, and so is the sum of all.
    {{ weights.type }} total = 0;
    %   for r in range(rows)
    total += {{ numbered("sum%d_" % r, vectors) | join(" + ") }};
    %   endfor
    if ({{ "!all" if weights.width > 1 else "!" }}(isfinite(total))) *({{ overflow_flag }}) = 1;
    % endif
% endmacro
