{% macro pair(a, b=none) %}{{ return([a, b]) }}{% endmacro %}
{% macro first_even(numbers) %}
  dropped {% for n in numbers %}{% if n is even %}{{ return(n) }}{% endif %}{% endfor %}
{% endmacro %}
{% macro no_return() %}{{ 6 * 7 }}{% endmacro %}
{% macro fresh(items=[]) %}{% do items.append(1) %}{% do return(items) %}{% endmacro %}
{% macro flatten(tree) %}
  {% set out = [] %}
  {% for item in tree %}
    {% if item is iterable and item is not string %}{% do out.extend(flatten(item)) %}
    {% else %}{% do out.append(item) %}{% endif %}
  {% endfor %}
  {{ return(out) }}
{% endmacro %}
{% macro spread(head) %}{{ return([head, varargs, kwargs]) }}{% endmacro %}
{% macro bracket() %}[{{ caller() }}]{% endmacro %}
{% macro each(items) %}{% for item in items %}{{ caller(item, loop.index) }}{% endfor %}{% endmacro %}
{% macro return_from_call() %}{% call bracket() %}{{ return('inner') }}{% endcall %}outer{% endmacro %}
{% macro return_from_set() %}{% set text %}{{ return('inner') }}{% endset %}outer{% endmacro %}
{% macro return_from_expression(early) %}{{ return('early') if early }}late{% endmacro %}
{% macro peek() %}<{{ secret }}>{% endmacro %}
{% macro same_name(pair=pair) %}{{ pair is defined }}{% endmacro %}
{% macro outer() %}
  {{ inner() }}
{% endmacro %}
{% macro inner() %}
  {{ absent_macro(1) }}
{% endmacro %}
{% macro ping() %}{{ pong() }}{% endmacro %}
{% macro pong() %}{{ ping() }}{% endmacro %}
