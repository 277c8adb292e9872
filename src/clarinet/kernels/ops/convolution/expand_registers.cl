{# Fills `expanded`. A work-item sums one vector of channels of several pixels at a time. #}
% from "ops/convolution/halo.cl" import finish, locate with context
% set per_team = (halo[0] * halo[1] + 31) // 32
% set rounds = (per_team + pixels_at_once - 1) // pixels_at_once
% set pixels = (per_team + rounds - 1) // rounds

% macro expand()
    #pragma unroll 1
    for (int first = team; first < {{ halo[0] * halo[1] }}; first += {{ 32 * pixels }}) {
        % for n in range(pixels)
        {{ locate(n, "first + %d" % (32 * n)) }}
        % endfor
        {{ sum_type }}4 {{ numbered("sum", pixels, " = 0") | join(", ") }};
        #pragma unroll {{ 2 if pixels_at_once > 1 else 1 }}
        for (int k = 0; k < depth; k += 4) {
            % for n in range(pixels)
            const {{ sum_type }}4 x{{ n }} = {{ x.load("image", "i0_%d" % n, "i1_%d" % n, "k") }};
            % endfor
            % for i in range(4)
            const {{ sum_type }}4 weight{{ i }} = {{ expanding.load("0", "k + %d" % i, "channel") }};
            %   for n in range(pixels)
            sum{{ n }} += x{{ n }}.s{{ i }} * weight{{ i }};
            %   endfor
            % endfor
        }
        % for n in range(pixels)
        %   call finish(n, "sum%d" % n, "channel")
        expanded[pixel{{ n }}][vector] = value;
        %   endcall
        % endfor
    }
% endmacro
