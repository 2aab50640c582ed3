<?php

declare(strict_types=1);

namespace Tenon\Http;

use Tenon\Error;
use Tenon\Json;

/** A whole response. */
final class Response
{
    private const EXCERPT_CHARACTERS = 200;

    /** Whether the status is below 400. */
    public readonly bool $ok;

    /** @var array<string, list<string>> The values of each header, by its name in lower case. */
    public readonly array $headers;

    /**
     * @param string $url The address that answered, after redirects.
     * @param list<array{string, string}> $headerPairs
     */
    public function __construct(
        public readonly int $status,
        public readonly string $url,
        array $headerPairs,
        public readonly string $body,
    ) {
        $headers = [];
        foreach ($headerPairs as [$name, $value]) {
            $headers[$name][] = $value;
        }
        $this->headers = $headers;
        $this->ok = $status < 400;
    }

    /** A header, by its name in any case. The values of a repeated one are joined by commas. */
    public function header(string $name): ?string
    {
        $values = $this->headers[strtolower($name)] ?? null;
        return $values === null ? null : implode(', ', $values);
    }

    /** The body as valid UTF-8, converted from its `charset`. */
    public function text(): string
    {
        preg_match('/charset=["\']?([\w.:-]+)/i', $this->header('content-type') ?? '', $named);
        $substitute = mb_substitute_character();
        mb_substitute_character(0xFFFD);
        try {
            $text = mb_convert_encoding($this->body, 'UTF-8', $named[1] ?? 'UTF-8');
        } catch (\ValueError) {
            $text = mb_scrub($this->body, 'UTF-8');
        }
        mb_substitute_character($substitute);
        return str_starts_with($text, "\u{FEFF}") ? substr($text, 3) : $text;
    }

    public function json(): mixed
    {
        try {
            return Json::decode($this->text());
        } catch (\JsonException $error) {
            throw new \JsonException("the response is not JSON ({$error->getMessage()}); {$this->summary()}");
        }
    }

    /** Turns a status of 400 or above into an `Error` that quotes the start of the body. */
    public function throw(): self
    {
        return $this->ok ? $this : throw new Error($this->summary());
    }

    private function summary(): string
    {
        return "$this->url answered $this->status: " . mb_substr($this->text(), 0, self::EXCERPT_CHARACTERS);
    }
}
