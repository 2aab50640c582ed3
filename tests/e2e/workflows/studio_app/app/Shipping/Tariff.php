<?php

namespace App\Shipping;

final class Tariff
{
    public static function price(float $kilos): float
    {
        return Zone::Home->value + 2 * $kilos;
    }
}
