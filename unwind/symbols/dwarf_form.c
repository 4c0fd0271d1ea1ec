#include "unwind/symbols/dwarf_form.h"

#include <dwarf.h>

int form_size(uint64_t form, struct dwarf_encoding encoding)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_sec_offset:
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_GNU_ref_alt:
        return encoding.offset_size;
    default:
        return -1;
    }
}

static void read_of_varying_size(struct reader *reader, struct dwarf_value *value)
{
    switch (value->form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value->number = reader_varint(reader);
        break;
    case DW_FORM_sdata:
        value->number = dwarf_read_signed(reader);
        break;
    case DW_FORM_string:
        value->text = reader_string(reader);
        break;
    case DW_FORM_block1:
        reader_take(reader, reader_unsigned(reader, 1));
        break;
    case DW_FORM_block2:
        reader_take(reader, reader_unsigned(reader, 2));
        break;
    case DW_FORM_block4:
        reader_take(reader, reader_u32(reader));
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        reader_take(reader, reader_varint(reader));
        break;
    default:
        reader_take(reader, SIZE_MAX);
    }
}

struct dwarf_value form_read(struct reader *reader, uint64_t form, struct dwarf_encoding encoding)
{
    struct dwarf_value value = {.form = form == DW_FORM_indirect ? reader_varint(reader) : form};
    int size = form_size(value.form, encoding);
    if (size < 0)
        read_of_varying_size(reader, &value);
    else if (size <= 8)
        value.number = reader_unsigned(reader, size);
    else
        reader_take(reader, size);
    return reader->failed ? (struct dwarf_value){0} : value;
}

bool form_is_number(uint32_t form)
{
    return form == DW_FORM_data1 || form == DW_FORM_data2 || form == DW_FORM_data4 ||
           form == DW_FORM_data8 || form == DW_FORM_udata || form == DW_FORM_sdata ||
           form == DW_FORM_implicit_const || form == DW_FORM_sec_offset;
}

struct reader dwarf_take_contribution(struct reader *section, uint8_t *offset_size)
{
    uint64_t length = reader_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = reader_u64(section);
    struct reader contents = reader_part(*section, 0, length);
    reader_take(section, length);
    return contents;
}
