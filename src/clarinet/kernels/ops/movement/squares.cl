{# Transposes a square of `n` vectors of the type `lanes`, by parting even and odd lanes again and again. #}
% macro transpose(square, lanes, n)
    % for _ in (8, 4, 2, 1) if _ < n
    {
        const {{ lanes }} {% for i in range(n) %}x{{ i }} = {{ square }}[{{ i }}]{{ ", " if not loop.last }}{% endfor %};
        % for i in range(0, n, 2)
        {{ square }}[{{ i // 2 }}] = ({{ lanes }})(x{{ i }}.even, x{{ i + 1 }}.even), {{ square }}[{{ (n + i) // 2 }}] = ({{ lanes }})(x{{ i }}.odd, x{{ i + 1 }}.odd);
        % endfor
    }
    % endfor
% endmacro
