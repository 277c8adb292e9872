{# Loads the weights through the texture unit, which leaves the load unit to the inputs. A pixel is a
   vector of columns, and a line of the image one row of the weights. #}
% set source = weights.as_stored if half_run else weights
% set read = {"half4": "read_imageh", "float4": "read_imagef", "int4": "read_imagei"}[source.type]

% macro begin()
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int2 pixel = (int2)(panel * {{ vectors }}, group * depth);
% endmacro

{# Declares w<k>_0, w<k>_1...: the vectors of the next row. #}
% macro load(k)
    % for v in range(vectors)
    const {{ source.type }} w{{ k }}_{{ v }} = {{ read }}(weights, nearest, pixel + (int2)({{ v }}, 0));
    % endfor
    pixel.y++;
% endmacro
