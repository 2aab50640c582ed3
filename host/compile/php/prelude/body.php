<?php

// Compiles a body as a script, so that `use`, `declare` and declarations work in it, as does `return`.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Context;
use Tenon\Laravel\StandIns;
use Tenon\Native;
use Tenon\State;
use Tenon\Studio\BuilderTool;
use Tenon\Studio\ClassSource;
use Tenon\Studio\Outline;

/** @param array{code: string, is_method: bool, manifest: array<string, mixed>} $about */
function load_body(array $about): void
{
    Guest::$manifest = $about['manifest'];
    $outline = new Outline(with_open_tag($about['code']));
    StandIns::install($outline);
    if ($outline->isClassSource()) {
        Guest::$run = ClassSource::load($outline)->call(...);
        return;
    }
    $script = Native\compile($outline->code, Guest::$file);
    $tool = Guest::$manifest['tools'][0] ?? null;
    $GLOBALS['context'] = new Context();
    if ($tool === null) {
        $GLOBALS['state'] = new State();
        Guest::$run = static function (mixed $data) use ($script): mixed {
            $GLOBALS['data'] = $data;
            return Native\execute($script);
        };
        return;
    }
    $schemas = json_decode($tool['inputSchema'], true, 4096)['properties'] ?? [];
    if ($about['is_method']) {
        Guest::$run = (new BuilderTool($script, $schemas, $outline->code))->call(...);
        return;
    }
    $fields = array_diff(array_keys($schemas), ['this', 'GLOBALS']);
    Guest::$run = static function (mixed $input) use ($script, $fields): mixed {
        foreach ($fields as $field) {
            $GLOBALS[$field] = $input[$field] ?? null;
        }
        $GLOBALS['input'] = $input;
        return Native\execute($script);
    };
}

/** The tag is optional, and may follow a byte-order mark, a `#!` line or blank lines. Every line keeps its number. */
function with_open_tag(string $code): string
{
    return '<?php ' . preg_replace('/^(?:\xEF\xBB\xBF)?(?:#![^\r\n]*+)?(\s*+)(?:<\?php(?!\S))?/i', '$1', $code);
}
