<?php

declare(strict_types=1);

namespace Tenon\Import;

/** Reads the definition of an agent from a class that extends Neuron's `Agent`. */
final class AgentClass
{
    private const METHODS = ['provider', 'instructions', 'tools'];
    private const TOOLKITS = ['CalculatorToolkit' => 'toolkit:calculator', 'CalendarToolkit' => 'toolkit:calendar'];
    private const PROMPT_PARTS = [
        'background' => 'Background',
        'steps' => 'Steps',
        'output' => 'Output',
        'toolsUsage' => 'Tools',
    ];

    /** @var list<string> What the class has and the definition lacks. */
    public array $omitted = [];
    /** @var array<string, mixed> */
    public readonly array $definition;

    public function __construct(private PhpFile $file, private Application $application)
    {
        $lineage = array_filter(array_map($application->fileOf(...), $application->ancestry($file)));
        $code = implode(array_column($lineage, 'code'));
        $this->definition = array_filter([
            ...$this->provider(),
            'instructions' => $this->instructions(),
            'tools' => $this->tools(),
            // The class may ask for fewer approvals, but must not get fewer than it asks for.
            'require_tool_approval' => str_contains($code, 'ToolApproval'),
        ]);
        $methods = array_keys(array_merge(...array_column($lineage, 'functions')));
        foreach (array_diff($methods, self::METHODS) as $method) {
            $this->omitted[] = "$method()";
        }
        if (str_contains($code, '// tool:db binding')) {
            $this->omitted[] = 'the tools that Studio left out of its export';
        }
    }

    /** @return array<string, mixed> */
    private function provider(): array
    {
        $provider = $this->application->returnedBy($this->file, 'provider');
        $class = $provider instanceof Expression ? $provider->madeClass() : null;
        $model = $class === null ? null : $provider->argument(1, 'model');
        if (!is_string($model) || !str_starts_with($class, 'NeuronAI\\Providers\\')) {
            $this->omitted[] = 'provider()';
            return [];
        }
        $name = strtolower(str_replace('Responses', '-responses', PhpFile::shortName($class)));
        $key = $name === 'ollama' ? null : $provider->argument(0, 'key');
        if ($key instanceof Expression) {
            $argument = $key->arguments[0] ?? null;
            $key = is_string($argument) ? ['resolve' => $argument, 'env' => "env:$argument"][$key->name] ?? null : null;
        }
        $parameters = $provider->arguments['parameters'] ?? null;
        if (
            !Expression::isLiteral($parameters)
            || array_diff(array_keys($provider->arguments), [0, 1, 'key', 'url', 'model', 'parameters'])
        ) {
            [$this->omitted[], $parameters] = ["the provider's other arguments", null];
        }
        return ['provider' => $name, 'model' => $model, 'api_key' => $key, 'parameters' => $parameters];
    }

    private function instructions(): ?string
    {
        $prompt = $this->application->returnedBy($this->file, 'instructions');
        if (
            $prompt instanceof Expression
            && $prompt->target === 'NeuronAI\\Agent\\SystemPrompt'
            && Expression::isLiteral($prompt->arguments)
        ) {
            $sections = [];
            foreach (array_keys(self::PROMPT_PARTS) as $position => $part) {
                if ($lines = array_filter((array) $prompt->argument($position, $part), is_string(...))) {
                    $sections[] = '# ' . self::PROMPT_PARTS[$part] . "\n" . implode("\n", $lines);
                }
            }
            return implode("\n\n", $sections);
        }
        if ($prompt === null || is_string($prompt)) {
            return $prompt;
        }
        // An export with skills keeps the agent's own text in `$base`.
        $this->omitted[] = 'what instructions() computes';
        $base = $this->application->reader($this->file)->member('$base');
        return is_string($base) ? $base : null;
    }

    /** @return list<string> */
    private function tools(): array
    {
        $tools = $this->application->returnedBy($this->file, 'tools') ?? [];
        if (!is_array($tools)) {
            $this->omitted[] = 'what tools() computes';
            $tools = $this->application->reader($this->file)->member('$tools');
        }
        $references = [];
        foreach (is_array($tools) ? array_values($tools) : [] as $index => $tool) {
            $class = $tool instanceof Expression ? $tool->madeClass() : null;
            if ($class === null || (is_string($tool->target) && $tool->arguments !== [])) {
                $this->omitted[] = 'entry ' . ($index + 1) . ' of tools()';
            } else {
                $references[] = self::TOOLKITS[PhpFile::shortName($class)] ?? "class:$class";
            }
        }
        return $references;
    }
}
