<?php

// The steps that describe a whole plugin, and put it into a snapshot.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Json;
use Tenon\Laravel\StandIns;
use Tenon\Native;
use Tenon\Plugin;
use Tenon\Studio\Outline;

/**
 * Gives the host's `Manifest`.
 *
 * @param array{code: string} $about
 */
function describe_plugin(array $about): string
{
    $script = compile_plugin($about['code']);
    if (Imports::$notInstalled) {
        $names = implode(' and ', Imports::$notInstalled);
        throw new Error("vendor/ lacks $names of composer.json; run `tenon install` in the plugin's folder");
    }
    array_map(Imports::run(...), Imports::$deferred);
    return Json::encode(run_plugin($script)->manifest());
}

/** @param array{code: string, manifest: array<string, mixed>, is_early: bool} $about */
function load_plugin(array $about): void
{
    Guest::$manifest = $about['manifest'];
    $script = compile_plugin($about['code']);
    $plugin = $about['is_early'] && !Imports::$deferred ? run_plugin($script) : null;
    Guest::$run = static fn (array $input, string $name, bool $isNode): mixed
        => ($plugin ?? run_plugin($script))->call($isNode ? 'nodes' : 'tools', $name, $input);
}

function compile_plugin(string $code): int
{
    Guest::$file = Imports::ROOT . 'plugin.php';
    Guest::$linePrefix = "\n    at plugin.php:";
    $outline = new Outline(with_open_tag($code));
    StandIns::install($outline);
    Sources::$files[Guest::$file] = $outline->code;
    return Native\compile($outline->code, Guest::$file);
}

function run_plugin(int $script): Plugin
{
    $plugin = Native\execute($script);
    return $plugin instanceof Plugin
        ? $plugin
        : throw new Error("plugin.php returns no plugin; end it with `return new Tenon\\Plugin('NAME')->tool(…);`");
}
