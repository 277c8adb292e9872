{# Declares `name` as the vector of x at these coordinates, after the kernel's prologue if it has one. #}
% macro load(name)
    % if prologue
    {{ x.type }} {{ name }};
    {{ prologue.apply(x.load(*varargs), *varargs, then=name ~ " = result;") }}
    % else
    const {{ x.type }} {{ name }} = {{ x.load(*varargs) }};
    % endif
% endmacro
