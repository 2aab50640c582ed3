<?php

namespace Tenon\Laravel;

/** Names what code takes from Laravel, Neuron or Studio that Tenon lacks, and says what to do in its place. */
final class Missing
{
    private const DATA = 'fetch the data from your application with `Http`, or use an MCP server for the database';
    private const SERVICE = 'let your application do it, behind an endpoint that this code calls with `Http`';
    private const SETTINGS = 'put a key in the `headers` of the `http` grant in tenon.toml, '
        . 'and other values in the state or the code';
    private const CONTAINER = "take the class in the constructor, or make it with `new`";
    private const CALLER = "put what it needs in the run's state, and read it with `contextGet` or `\$state->get`";
    private const FILES = "use PHP's own file functions with a `dirs` grant, or return a `Tenon\\File`";
    private const CACHE = 'use `Tenon\Kv`, which keeps values between runs';
    private const PACKAGE = 'use plain PHP, or add illuminate/support with Composer';

    /** The remedy for each facade, and for each helper function. */
    private const REMEDIES = [
        self::DATA => ['DB', 'Schema', 'Eloquent'],
        self::CACHE => ['Cache', 'Redis', 'Session', 'RateLimiter', 'cache', 'session'],
        self::FILES => ['Storage', 'File', 'storage_path', 'base_path', 'public_path', 'resource_path', 'app_path'],
        self::SETTINGS => ['Config', 'config', 'env'],
        self::CONTAINER => ['App', 'app', 'resolve'],
        self::CALLER => ['Auth', 'Request', 'Gate', 'Context', 'auth', 'request'],
        self::SERVICE => [
            'Mail', 'Notification', 'Queue', 'Bus', 'Event', 'Artisan', 'Process', 'Broadcast', 'Crypt', 'View', 'URL',
            'Route', 'event', 'dispatch', 'broadcast', 'encrypt', 'decrypt', 'view', 'route', 'url', 'asset',
        ],
        'describe the input in its schema, which Tenon checks' => ['Validator', 'validator'],
        'write the text in the code' => ['Lang', '__', 'trans', 'trans_choice'],
        'throw an exception' => ['abort', 'abort_if', 'abort_unless', 'dd'],
        'use `password_hash` and `password_verify`' => ['Hash', 'bcrypt'],
        self::PACKAGE => [
            'optional', 'retry', 'data_set', 'throw_if', 'throw_unless', 'class_basename', 'head', 'last', 'e',
        ],
    ];

    /** The remedy for other classes, by the pattern of their names. */
    private const NAMESPACES = [
        '/^Illuminate\\\\Database\\\\|\\\\Models\\\\/' => self::DATA,
        '/^GuzzleHttp\\\\/' => 'send the request with `Http`',
        '/^Carbon\\\\/' => 'use `now()` or `DateTimeImmutable`, or add nesbot/carbon with Composer',
        '/^Illuminate\\\\Support\\\\(?!Facades)/' => self::PACKAGE,
        '/^Illuminate\\\\|^App\\\\(Jobs|Mail|Events|Notifications)\\\\/' => self::SERVICE,
        '/^(NeuronAI|DigitalElvis)\\\\/'
            => 'ask a model with `AgentRunner`, call a tool with `Tenon\Host::tool`, or use a built-in node',
    ];

    /** The name that authors know each stand-in by, and the remedy for what it lacks. */
    private const STAND_INS = [
        Str::class => ['Str', self::PACKAGE],
        Stringable::class => ['Stringable', self::PACKAGE],
        Arr::class => ['Arr', self::PACKAGE],
        Collection::class => ['Collection', self::PACKAGE],
        Carbon::class => ['Carbon', 'use the methods of `DateTime`, or add nesbot/carbon with Composer'],
        Logger::class => ['Log', 'log at a level such as `info` or `error`'],
        'Illuminate\Http\Client\PendingRequest' => ['Http', 'leave it out, or use `Tenon\Http`'],
        'Illuminate\Http\Client\Response' => ['Response', 'use its `status`, `headers`, `body` or `json`'],
        'NeuronAI\Workflow\WorkflowState' => ['WorkflowState', 'use its `get`, `set`, `has` or `all`'],
        'Tenon\Studio\RunState' => ['WorkflowState', 'use its `get`, `set`, `has` or `all`'],
        'DigitalElvis\NeuronAIStudio\Runtime\AgentRunner' => [
            'AgentRunner', 'use `runInline`, `structuredInline` or an `agent` node',
        ],
        'DigitalElvis\NeuronAIStudio\Runtime\GraphContext' => [
            'GraphContext', 'a node cannot see the graph, so return a handle, or run one with `Tenon\Host::branch`',
        ],
    ];

    /** PHP's own error for an undefined method, for a stand-in that has `__call`. */
    public static function method(string $class, string $method): \Error
    {
        return new \Error("Call to undefined method $class::$method()");
    }

    public static function property(string $class, string $name): \Error
    {
        return new \Error(implode('; ', self::ofMember($class, "\$$name")));
    }

    /** @return ?array{string, string} The cause and the remedy, if PHP's message is about something that is listed here. */
    public static function explain(string $message): ?array
    {
        $is = function (string $pattern) use ($message, &$parts): bool {
            return preg_match("/^$pattern$/", $message, $parts) === 1;
        };
        return match (true) {
            $is('(?:Class|Interface|Trait) "(.+)" (?:not found|does not exist)') => self::ofClass($parts[1]),
            $is('Call to undefined function (.+)\(\)') => self::ofFunction($parts[1]),
            $is('Call to undefined method (.+)::(\w+\(\))') => self::ofMember($parts[1], $parts[2]),
            $is('A facade root has not been set\.')
                => ["Tenon has only Laravel's facades `Http` and `Log`", self::SERVICE],
            default => null,
        };
    }

    /** @return ?array{string, string} */
    public static function ofClass(string $class): ?array
    {
        if (preg_match('/(?:^|\\\\)(Kv|Host|Pending|InvalidInput)$/', $class, $ofSdk)) {
            return ["there is no class `$class`", "if you mean Tenon's, add `use Tenon\\$ofSdk[1];`"];
        }
        $facade = preg_replace('/^Illuminate\\\\Support\\\\Facades\\\\/', '', $class);
        $matches = fn (string $remedy, string $pattern) => preg_match($pattern, $class) === 1;
        $remedy = self::remedy($facade) ?? Arr::first(self::NAMESPACES, $matches);
        $what = $remedy === self::DATA && $facade !== 'DB' ? "Eloquent, and so no `$class`" : "`$facade`";
        return $remedy ? ["Tenon has no $what", $remedy] : null;
    }

    /** @return ?array{string, string} */
    public static function ofFunction(string $function): ?array
    {
        $name = Str::afterLast($function, '\\');
        return self::remedy($name) ? ["Tenon has no `$name()`", self::remedy($name)] : null;
    }

    /** @return ?array{string, string} */
    public static function ofMember(string $class, string $member): ?array
    {
        [$name, $remedy] = self::STAND_INS[$class] ?? [null, null];
        $isListed = in_array($name, ['Str', 'Stringable', 'Arr', 'Collection', 'Carbon', 'Http', 'Response'], true);
        $list = $isListed ? '. Its methods are ' . implode(', ', self::methodsOf($class)) : '';
        return $name ? ["Tenon's stand-in for `$name` has no `$member`", $remedy . $list] : null;
    }

    /** @return list<string> The list comes from the class itself, so that it is always exact. */
    private static function methodsOf(string $class): array
    {
        $magic = method_exists($class, 'magicMethods') ? $class::magicMethods() : [];
        $all = [...get_class_methods($class), ...$magic];
        $methods = array_unique(preg_grep('/^(__|offset|magicMethods)/', $all, PREG_GREP_INVERT));
        sort($methods);
        return $methods;
    }

    private static function remedy(string $name): ?string
    {
        return array_find_key(self::REMEDIES, fn (array $names) => in_array($name, $names, true));
    }
}
