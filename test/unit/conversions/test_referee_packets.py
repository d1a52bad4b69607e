import pytest
from helpers import make_referee_packet
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pitchsense.conversions.referee_packets import GAME_CONTROL_DATA_TYPE, read_game_control_data

CDR_HEADER = b"\x00\x01\x00\x00"
GAME_FIELDS = (
    "char[4] header,uint8 version,uint8 packet_number,uint8 players_per_team,uint8 competition_type,bool stopped,"
    "uint8 game_phase,uint8 state,uint8 set_play,bool first_half,uint8 kicking_team,int16 secs_remaining,"
    "int16 secondary_time,TeamInfo[2] teams"
)
TEAM_FIELDS = (
    "uint8 team_number,uint8 field_player_colour,uint8 goalkeeper_colour,uint8 goalkeeper,uint8 score,"
    "uint8 penalty_shot,uint16 single_shots,uint16 message_budget,RobotInfo[20] players"
)


@pytest.mark.parametrize(("version", "card_fields"), [(19, "uint8 warnings,uint8 cautions"), (20, "uint8 cautions")])
def test_vendor_message_yields_packet_of_its_layout(version, card_fields):
    store, player_fields = get_typestore(Stores.EMPTY), f"uint8 penalty,uint8 secs_till_unpenalised,{card_fields}"
    for name, fields in {"GameControlData": GAME_FIELDS, "TeamInfo": TEAM_FIELDS, "RobotInfo": player_fields}.items():
        store.register(get_types_from_msg(fields.replace(",", "\n"), f"game_controller_interface/msg/{name}"))
    packet = make_referee_packet(version, penalties={2: 9}, seconds=-4, set_play=6)
    message = store.deserialize_cdr(CDR_HEADER + packet, GAME_CONTROL_DATA_TYPE)  # The two layouts are the same.
    message.version = 20
    assert read_game_control_data(message) == packet
