<?php

declare(strict_types=1);

use Tenon\InvalidInput;
use Tenon\Plugin;
use Tenon\State;

/**
 * Greets a person by name.
 *
 * @param string $name Whom to greet.
 */
function greet(string $name): string
{
    if ($name === '') {
        throw new InvalidInput('the name is empty');
    }
    return "Hello, $name!";
}

/**
 * Counts the words of a text. Leaves by `long` if there are more than ten.
 *
 * @param string $output_key The state key that receives the count.
 */
function measure(string $text, string $output_key): string
{
    $words = preg_match_all('/\S+/u', $text);
    (new State())->set($output_key, $words);
    return $words > 10 ? 'long' : 'short';
}

// The schemas come from the parameters' types, and the descriptions from the doc comments.
return (new Plugin('PLUGIN_NAME', version: '0.1.0', description: 'Greets people and measures text'))
    ->tool('greet', greet(...), idempotent: true)
    ->node('measure', measure(...), label: 'Measure text', handles: ['short', 'long']);
