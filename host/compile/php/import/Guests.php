<?php

declare(strict_types=1);

namespace Tenon\Import;

use stdClass;

/** Imports what holds code: tools, hooks, node executors and output classes. */
final class Guests
{
    private const NODE_FIELDS = ['label', 'icon', 'category', 'description', 'toolable', 'tool_exposure'];

    private Code $code;
    /** @var array<string, string> The name of each class's tool. */
    private array $tools = [];

    public function __construct(private Application $application, private Definitions $definitions, private Plan $plan)
    {
        $this->code = new Code($application, $plan);
    }

    /**
     * @param list<array{stdClass, ?string}> $stored Each stored tool, with the file that has it alone, if any.
     * @param list<string> $builtInTypes
     */
    public function import(array $stored, array $builtInTypes): void
    {
        $this->code->addSchemas(array_filter($this->application->php, $this->isOutputClass(...)));
        foreach ($stored as [$row, $original]) {
            $this->storedTool($row, $original);
        }
        foreach ($this->application->descendants('/^NeuronAI\\\\Tools\\\\Tool(Interface)?$/') as $file) {
            $this->tools[$file->class] ??= $this->classTool($file, $this->toolName($file));
        }
        $this->nodes($builtInTypes);
        $this->hooks();
        $this->code->writeAutoload();
    }

    private function storedTool(stdClass $row, ?string $original): void
    {
        // Studio runs a builder tool's exported class, which may have been edited since.
        $class = $row->config->class_path ?? null;
        if (is_string($class) && ($file = $this->application->fileOf($class)) && !isset($this->tools[$file->class])) {
            $this->tools[$file->class] = $this->classTool($file, $row->slug, Tables::aliases($row));
            return;
        }
        $definition =
            ['aliases' => Tables::aliases($row)] +
            Tables::pick($row, 'name', 'type', 'description', 'input_schema', 'config');
        $path =
            $original === null || isset($row->id)
                ? $this->definitions->addRow('tools', $row, $definition)
                : $this->definitions->add('tools', $row->slug, $this->application->json[$original], $original);
        [$url, $body] = [$row->config->url ?? null, $row->config->invoke_body ?? null];
        if (is_string($url) && preg_match('~^(https?://)(?:[^/@]*@)?([^/?#]+)~', $url, $match)) {
            $this->code->suggestGrant($path, ['http' => [$match[1] . preg_replace('/\{.*\}/', '*', $match[2])]]);
        } elseif (is_string($body)) {
            try {
                $this->code->addBody(new PhpFile($path, "<?php $body"), $path, $path);
            } catch (\CompileError) {
                // The check that follows the import reports the mistake at its line.
            }
        }
    }

    /** @param list<string> $aliases */
    private function classTool(PhpFile $file, string $name, array $aliases = []): string
    {
        $definition = ['aliases' => [...$aliases, "class:$file->class"], 'source' => "../$file->path"];
        $path = $this->definitions->add('tools', $name, $definition);
        $this->code->addGuest($file, $path);
        return pathinfo($path, PATHINFO_FILENAME);
    }

    private function toolName(PhpFile $file): string
    {
        $arguments = $this->application->reader($file)->calls('__construct')[0] ?? [];
        $name = $arguments['name'] ?? ($arguments[0] ?? null);
        return is_string($name) ? $name : Studio::slug($file, 'Tool', '_');
    }

    private function hooks(): void
    {
        $named = $this->definitions->named('hook_class');
        $hasSettings = isset($this->application->php[Application::CONFIG]);
        $allowed = $hasSettings
            ? array_filter($this->application->config('invoke_hooks'), is_string(...))
            : array_keys($named);
        $allowed = array_unique(array_map(fn (int|string $class): string => ltrim("$class", '\\'), $allowed));
        foreach (array_filter(array_map($this->application->fileOf(...), $allowed)) as $file) {
            // The suffix keeps a hook from taking the name of a node type.
            $name = Studio::slug($file, 'Hook', '_') . '_hook';
            $definition = ['aliases' => ["class:$file->class"], 'source' => "../$file->path"];
            $this->code->addGuest($file, $this->definitions->add('nodes', $name, $definition));
        }
        foreach (array_diff_key($named, array_flip($allowed)) as $class => $path) {
            $help = 'add it to `invoke_hooks` in ' . Application::CONFIG . ', and import again';
            $this->plan->note($path, "the hook $class was not imported, because Studio does not allow it", $help);
        }
    }

    /** @param list<string> $builtInTypes */
    private function nodes(array $builtInTypes): void
    {
        $executors = array_column(
            $this->application->descendants('/\\\\NodeExecutors\\\\NodeExecutor(Interface)?$/'),
            null,
            'class',
        );
        $unregistered = $executors;
        foreach ($this->registrations($executors) as $type => [$file, $fields]) {
            unset($unregistered[$file->class]);
            if (in_array($type, $builtInTypes, true)) {
                $help = 'register it under another type, change the workflows that need it, and import again';
                $this->plan->note(
                    $file->path,
                    "this executor was not imported, because `$type` is a built-in node type",
                    $help,
                );
            } else {
                $this->node("$type", $file, $fields);
            }
        }
        foreach ($unregistered as $file) {
            $path = $this->node(Studio::slug($file, '(Node)?Executor', '_'), $file, []);
            $this->plan->note(
                $path,
                "no call registers $file->class under a literal type",
                'rename this file to the type that workflows use',
            );
        }
    }

    /**
     * @param array<string, PhpFile> $executors
     * @return array<string, array{PhpFile, array<mixed>}> The executor and the fields of each type.
     */
    private function registrations(array $executors): array
    {
        $calls = [];
        foreach ($this->application->config('node_types') as $type => $fields) {
            $calls[] = [$type, is_array($fields) ? $fields['executor'] ?? ($fields['class'] ?? null) : null];
        }
        foreach ($this->application->php as $file) {
            if (preg_match('/registerNode|NodeExecutorRegistry|NodeTypeRegistry/', $file->code)) {
                $reader = $this->application->reader($file);
                array_push($calls, ...$reader->calls('registerNode'), ...$reader->calls('register'));
            }
        }
        $types = [];
        foreach ($calls as $arguments) {
            [$type, $class, $fields] = array_values($arguments) + [null, null, []];
            $class = $class instanceof Expression ? $class->madeClass() : $class;
            $file = is_string($type) && is_string($class) ? $this->application->fileOf($class) : null;
            if ($file && (isset($executors[$file->class]) || $this->application->definer($file, 'execute'))) {
                $earlier = $types[$type][1] ?? ($this->application->config('node_types')[$type] ?? []);
                $types[$type] = [$file, (is_array($fields) ? $fields : []) + (is_array($earlier) ? $earlier : [])];
            }
        }
        return $types;
    }

    private function node(string $type, PhpFile $file, array $fields): string
    {
        $returned = $this->application
            ->reader($this->application->definer($file, 'execute') ?? $file)
            ->wordsReturnedBy('execute');
        $handles = array_diff(array_unique([...$returned, ...$this->definitions->handles[$type] ?? []]), ['toolset']);
        $fields = array_filter(array_intersect_key($fields, array_flip(self::NODE_FIELDS)), Expression::isLiteral(...));
        $definition = [
            'aliases' => [$type],
            ...$fields,
            'handles' => array_values($handles),
            'source' => "../$file->path",
        ];
        $path = $this->definitions->add(
            'nodes',
            $type,
            preg_match('/^[\w-]+$/', $type) ? array_slice($definition, 1) : $definition,
        );
        $this->code->addGuest($file, $path);
        return $path;
    }

    private function isOutputClass(PhpFile $file): bool
    {
        // A tool may have the class of its input in its own file.
        return $file->isConcrete
            && !isset($file->functions['__invoke'])
            && (isset($file->names['NeuronAI\\StructuredOutput\\SchemaProperty'])
                || str_contains($file->path, 'Neuron/Output/')
                || isset($this->definitions->named('output_class')[$file->class]));
    }
}
