{# A team projects its own run of pixels. A work-item sums one vector of every 32 filters. #}
% set panels = range((filters + 31) // 32)

% macro begin()
    // The spare vector spreads the teams over the banks.
    local float4 filtered[{{ tile.run }}][{{ tile.rows * tile.runs }}][9];
    % for t in range(tile.run)
    float4 {{ numbered("total%d_" % t, panels | length, " = 0") | join(", ") }};
    % endfor
% endmacro

% macro keep(value, t)
    filtered[{{ t }}][team][vector] = {{ value }};
% endmacro

% macro add_chunk()
    if (row < {{ tile.rows }} && top + row < outputs0) {
        #pragma unroll {{ 1 if spills_arrays else 2 }}
        for (int k = 0; k < 8; k++) {
            % for t in range(tile.run)
            const float4 value{{ t }} = filtered[{{ t }}][team][k];
            % endfor
            % for j in panels
            %   for i in range(4)
            const float4 weight{{ i }}_{{ j }} = {{ projecting.load("0", "32 * chunk + 4 * k + %d" % i, "%d + 4 * vector" % (32 * j)) }};
            %     for t in range(tile.run)
            total{{ t }}_{{ j }} += value{{ t }}.s{{ i }} * weight{{ i }}_{{ j }};
            %     endfor
            %   endfor
            % endfor
        }
    }
% endmacro

% macro store()
    if (row < {{ tile.rows }} && top + row < outputs0) {
        % for t in range(tile.run)
        %   for j in panels
        if (left + column + {{ t }} < outputs1 && {{ 32 * j }} + 4 * vector < {{ filters }})
        {{ out.store("total%d_%d" % (t, j), "image", "top + row", "left + column + %d" % t, "%d + 4 * vector" % (32 * j)) }}
        %   endfor
        % endfor
    }
% endmacro
