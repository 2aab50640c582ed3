<?php

namespace DigitalElvis\NeuronAIStudio\Runtime;

use NeuronAI\Workflow\WorkflowState;
use Tenon\Json;
use Tenon\Laravel\Arr;

/** Fills in the `{{path}}` placeholders of a template that an executor's own code holds. */
class StateTemplateInterpolator
{
    /** @internal The node's data. The host has rendered it, so what looks like a placeholder there is someone's text. */
    public static array $rendered = [];

    public static function interpolate(string $template, WorkflowState $state): string
    {
        preg_match_all('/\{\{\s*([\w.]+)\s*\}\}/', $template, $found);
        $inData = implode("\n", array_filter(Arr::flatten(self::$rendered), 'is_string'));
        $values = [];
        foreach (array_combine($found[0], $found[1]) as $placeholder => $path) {
            if (!str_contains($inData, $placeholder)) {
                $value = $state->get($path, '');
                $values[$placeholder] = is_string($value) ? $value : Json::encode($value);
            }
        }
        return strtr($template, $values);
    }
}
