<?php

declare(strict_types=1);

namespace Tenon;

/** Adds keywords to the schema of a parameter: `#[Schema(minimum: 1, description: 'How many')]`. */
#[\Attribute(\Attribute::TARGET_PARAMETER | \Attribute::TARGET_PROPERTY)]
final class Schema
{
    /** @var array<string, mixed> */
    public readonly array $keywords;

    public function __construct(mixed ...$keywords)
    {
        $this->keywords = $keywords;
    }
}
