<?php

$twig = new Twig\Environment(new Twig\Loader\FilesystemLoader(__DIR__ . '/../templates'));
return $twig->render('list.twig', ['names' => ['ana', '<b>'], 'total' => 1234.5]);
