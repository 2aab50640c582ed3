<?php

namespace DigitalElvis\NeuronAIStudio\Runtime;

use DigitalElvis\NeuronAIStudio\Runtime\Exceptions\StructuredOutputValidationException;
use DigitalElvis\NeuronAIStudio\Runtime\StructuredOutput\StructuredOutputResolver;
use NeuronAI\Chat\Messages\UserMessage;
use Tenon\Error;
use Tenon\Host;
use Tenon\Laravel\Arr;

/** Stands in for Studio's runner, with single calls of a model under the guest's `model` grant. */
class AgentRunner
{
    /** Studio's further arguments name a definition and a thread, which a single call has no use for. */
    public function runInline(array $config, string|UserMessage $message, mixed ...$unused): AgentRunResult
    {
        return new AgentRunResult(Host::model(self::request($config, $message)));
    }

    public function structuredInline(
        array $config,
        string|UserMessage $message,
        string $outputClass,
        mixed ...$unused,
    ): AgentRunResult {
        $request = self::request($config, $message) + ['schema' => StructuredOutputResolver::schema($outputClass)];
        try {
            return new AgentRunResult(structured: Host::model($request));
        } catch (Error $error) {
            $message = $error->getMessage();
            throw $error->kind === 'model'
                ? new StructuredOutputValidationException($message, [$message], $error)
                : $error;
        }
    }

    private static function request(array $config, string|UserMessage $message): array
    {
        if (!empty($config['tools'])) {
            $remedy = "give them to an agent, and call `Tenon\\Host::tool('agent:NAME', …)`";
            throw new Error("Tenon's `AgentRunner` takes no tools; $remedy");
        }
        $message = is_string($message) ? new UserMessage($message) : $message;
        $settings = Arr::only($config, ['provider', 'model', 'instructions'])
            + Arr::only($config['parameters'] ?? [], ['temperature', 'top_p', 'max_tokens']);
        return ['prompt' => $message->getContent(), 'attachments' => $message->attachments]
            + array_filter($settings, fn (mixed $value) => $value !== null && $value !== '');
    }
}
