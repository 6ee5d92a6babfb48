from tests.support.journey import journey


def test_from_two_text_files_to_a_served_translator(service, phrasebook):
    journey(service.http, phrasebook)
