<?php

// The step behind `tenon import studio`. This folder is loaded on top of the prelude for that command alone.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Import\Studio;
use Tenon\Laravel\StandIns;
use Tenon\Studio\Outline;

/** @param array{files: array<string, string>, builtInTypes: list<string>} $about */
function plan_import(array $about): string
{
    // The importer asks which classes and functions a guest would find.
    StandIns::install(new Outline(''));
    return (new Studio($about['files']))->plan($about['builtInTypes'])->toJson();
}
